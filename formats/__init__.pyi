from .inputs.load import Inputs as Inputs
from .inputs.load import load_inputs as load_inputs
from .inputs.settings_file import load_settings as load_settings
from .run.reader import Run as Run
from .run.status import StopRequest as StopRequest
