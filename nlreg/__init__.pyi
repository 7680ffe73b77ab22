from . import datasets as datasets
from . import sklearn as sklearn
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import FormulaError as FormulaError
from .errors import NlregError as NlregError
from .errors import NlregWarning as NlregWarning
from .formula.matrices import model_matrix as model_matrix
from .models.additive.gam import gam as gam
from .models.additive.glm import glm as glm
from .models.additive.glm import lm as lm
from .models.additive.qgam.model import qgam as qgam
from .models.additive.rlm import rlm as rlm
from .models.additive.smooth_spline import smooth_spline as smooth_spline
from .models.anova import anova as anova
from .models.knn.model import knn as knn
from .models.loess.model import loess as loess
from .models.mars.model import mars as mars
from .models.nnet.model import nnet as nnet
from .models.side_by_side import table as table
from .models.som.model import som as som
from .models.svm.model import svr as svr
from .selection.comparison import compare as compare
from .selection.resampling import folds as folds
from .selection.tuning import tune as tune
from .storage import load as load

__version__: str
