from .app import create_app as create_app
from .guard import Access as Access
from .report import write_report as write_report
