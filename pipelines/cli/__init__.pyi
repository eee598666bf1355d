from .app import create_app as create_app
from .app import main as main
