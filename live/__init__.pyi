from .intake.live_site import LiveSite as LiveSite
from .kafka.broker import Broker as Broker
