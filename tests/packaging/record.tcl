# Runs a _hw.tcl against stubs of Platform Designer's commands, and prints each call as a line of tab-separated words.
# The script runs in a safe interpreter, where any other command is an error.
proc record {args} { puts [join $args \t] }

set sandbox [interp create -safe]
foreach command [$sandbox eval {info commands}] { $sandbox hide $command }
foreach command {
    package set_module_property add_fileset set_fileset_property add_fileset_file
    add_interface set_interface_property add_interface_port
} {
    $sandbox alias $command record $command
}
$sandbox eval [read [open [lindex $argv 0]]]
