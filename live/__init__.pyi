from .intake.live_site import LiveSite as LiveSite
from .kafka.broker import Broker as Broker
from .source import Source as Source
from .source import Unreachable as Unreachable
