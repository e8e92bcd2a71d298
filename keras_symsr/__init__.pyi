from . import conjugate_gradient as conjugate_gradient
from . import layers as layers
from . import models as models
from . import scanner as scanner
from . import training as training
from .errors import InputError as InputError
from .evaluation.comparison import compare as compare
from .evaluation.scoring import evaluate as evaluate
from .exporters.exporting import export as export
from .inference.arrays import upscale as upscale
from .inference.files import upscale_file as upscale_file
from .inference.folders import upscale_folder as upscale_folder
from .layers import DihedralEnsemble as DihedralEnsemble
from .layers import SEFDepthToSpace as SEFDepthToSpace
from .models.dong import import_dong as import_dong
from .presets.records import list_models as list_models
from .presets.storage import load as load
from .scanner.calibration import calibrate as calibrate
from .training.recipe import Recipe as Recipe
from .training.trainer import train as train

__version__: str
