from .crf.localizer import Localizer as Localizer
from .crf.result import Result as Result
from .crf.settings import Settings as Settings
from .errors import InputError as InputError
from .image import Image as Image
from .io.images import read_image as read_image
from .regions.quickshift import quickshift as quickshift
from .regions.slic import slic as slic
