"""`report.html`: one page that needs no script and no other file. The modules lay it out, and the templates draw it."""

from ipgen.emit.report.page import PAGE, report_page
from ipgen.emit.report.saved import activity_file, load_activity

__all__ = ["PAGE", "activity_file", "load_activity", "report_page"]
