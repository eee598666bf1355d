from .hardware.curves import Curves as Curves
from .hardware.fleet import Fleet as Fleet
from .simulation import Simulation as Simulation
from .simulator import Simulator as Simulator
from .trace import Trace as Trace
