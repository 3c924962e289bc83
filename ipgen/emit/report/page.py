"""Puts the page together."""

from collections.abc import Sequence
from functools import partial

from ipgen.activity import Activity
from ipgen.area import RESOURCES, Estimate, excess, shares
from ipgen.emit import phrases
from ipgen.emit.checks import portable_checks
from ipgen.emit.report.diagram import block_diagram
from ipgen.emit.report.listing import Listings
from ipgen.emit.report.registers import register_map
from ipgen.emit.report.schedule import chart
from ipgen.emit.report.timeline import timeline
from ipgen.emit.text import templates
from ipgen.interface.model import Interface
from ipgen.report import Report
from ipgen.synth import Synthesis

PAGE = "report.html"


def report_page(
    interface: Interface, report: Report, estimate: Estimate, syntheses: Sequence[Synthesis], activity: Activity | None
) -> bytes:
    kernels = [
        {
            "label": interface.label(kernel),
            "function": kernel.function,
            "report": findings,
            "source": Listings(
                f"k{number}", kernel.function, findings, [item for item in estimate._items if item.kernel == number]
            ),
            "registers": register_map(interface, kernel),
            "waits": [wait for wait in activity.waits if wait.kernel == interface.label(kernel)] if activity else [],
        }
        for number, (kernel, findings) in enumerate(zip(interface.kernels, report.kernels, strict=True))
    ]
    environment = templates("ipgen.emit.report")
    environment.filters.update(number="{:,}".format, percent="{:.0%}".format, share="{:.3%}".format)
    environment.tests.update(at_full_rate=phrases.at_full_rate)
    environment.globals.update(
        phrases=phrases, chart=chart, resources=RESOURCES, shares=partial(shares, part=interface.part)
    )
    page = environment.get_template("page.html")
    text = page.render(
        interface=interface,
        portable_checks=portable_checks,
        report=report,
        kernels=kernels,
        diagram=block_diagram(interface, report),
        estimate=estimate,
        units=estimate._by_unit(),
        excess=excess(estimate, interface.part),
        syntheses=syntheses,
        activity=activity,
        timeline=activity and timeline(interface, activity),
        storage_bits=sum(item.banks * item.depth * item.width for item in report.storage),
    )
    return text.encode(errors="replace")  # a file's name need not be valid Unicode
