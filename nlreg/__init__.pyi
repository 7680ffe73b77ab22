from . import datasets as datasets
from . import sklearn as sklearn
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import FormulaError as FormulaError
from .errors import NlregError as NlregError
from .errors import NlregWarning as NlregWarning
from .formula.matrices import model_matrix as model_matrix
from .models.anova import anova as anova
from .models.gam import gam as gam
from .models.glm import glm as glm
from .models.glm import lm as lm
from .models.knn import knn as knn
from .models.loess import loess as loess
from .models.mars import mars as mars
from .models.nnet import nnet as nnet
from .models.rlm import rlm as rlm
from .models.side_by_side import table as table
from .models.smooth_spline import smooth_spline as smooth_spline
from .models.som import som as som
from .models.svr import svr as svr
from .selection.comparison import compare as compare
from .selection.resampling import folds as folds
from .selection.tuning import tune as tune
from .storage import load as load

__version__: str
