"""The works that Methods sections cite.

A model's text cites one by its key, as in "(Wood 2011)", and a document that holds the text then
lists it under References. To cite another work, add it here.
"""

import unicodedata

_JASA = "Journal of the American Statistical Association"
_JRSS = "Journal of the Royal Statistical Society, Series"

REFERENCES = {
    "Breiman 1996": "Breiman, L. (1996). Bagging predictors. Machine Learning, 24, 123–140.",
    "Breiman 2001": "Breiman, L. (2001). Random forests. Machine Learning, 45, 5–32.",
    "Breslow 1974": "Breslow, N. (1974). Covariance analysis of censored survival data. "
    "Biometrics, 30, 89–99.",
    "Buja, Hastie and Tibshirani 1989": "Buja, A., Hastie, T. and Tibshirani, R. (1989). Linear "
    "smoothers and additive models. The Annals of Statistics, 17, 453–510.",
    "Cleveland 1979": "Cleveland, W. S. (1979). Robust locally weighted regression and smoothing "
    f"scatterplots. {_JASA}, 74, 829–836.",
    "Cleveland and Devlin 1988": "Cleveland, W. S. and Devlin, S. J. (1988). Locally weighted "
    f"regression: an approach to regression analysis by local fitting. {_JASA}, 83, 596–610.",
    "Cole and Green 1992": "Cole, T. J. and Green, P. J. (1992). Smoothing reference centile "
    "curves: the LMS method and penalized likelihood. Statistics in Medicine, 11, 1305–1319.",
    "Coles 2001": "Coles, S. (2001). An Introduction to Statistical Modeling of Extreme Values. "
    "Springer.",
    "Cortes and Vapnik 1995": "Cortes, C. and Vapnik, V. (1995). Support-vector networks. Machine "
    "Learning, 20, 273–297.",
    "Cover and Hart 1967": "Cover, T. M. and Hart, P. E. (1967). Nearest neighbor pattern "
    "classification. IEEE Transactions on Information Theory, 13, 21–27.",
    "Cox 1972": f"Cox, D. R. (1972). Regression models and life-tables. {_JRSS} B, 34, 187–220.",
    "Craven and Wahba 1979": "Craven, P. and Wahba, G. (1979). Smoothing noisy data with spline "
    "functions. Numerische Mathematik, 31, 377–403.",
    "Duchon 1977": "Duchon, J. (1977). Splines minimizing rotation-invariant semi-norms in Sobolev "
    "spaces. In Constructive Theory of Functions of Several Variables, 85–100. Springer.",
    "Eilers and Marx 1996": "Eilers, P. H. C. and Marx, B. D. (1996). Flexible smoothing with "
    "B-splines and penalties. Statistical Science, 11, 89–121.",
    "Fasiolo et al. 2021": "Fasiolo, M., Wood, S. N., Zaffran, M., Nedellec, R. and Goude, Y. "
    f"(2021). Fast calibrated additive quantile regression. {_JASA}, 116, 1402–1412.",
    "Ferrari and Cribari-Neto 2004": "Ferrari, S. and Cribari-Neto, F. (2004). Beta regression for "
    "modelling rates and proportions. Journal of Applied Statistics, 31, 799–815.",
    "Friedman 1991": "Friedman, J. H. (1991). Multivariate adaptive regression splines. The Annals "
    "of Statistics, 19, 1–67.",
    "Green and Silverman 1994": "Green, P. J. and Silverman, B. W. (1994). Nonparametric "
    "Regression and Generalized Linear Models. Chapman & Hall.",
    "Gunter and Zhu 2007": "Gunter, L. and Zhu, J. (2007). Efficient computation and model "
    "selection for the support vector regression. Neural Computation, 19, 1633–1655.",
    "Hastie and Tibshirani 1990": "Hastie, T. J. and Tibshirani, R. J. (1990). Generalized "
    "Additive Models. Chapman & Hall.",
    "Huber 1964": "Huber, P. J. (1964). Robust estimation of a location parameter. The Annals of "
    "Mathematical Statistics, 35, 73–101.",
    "Jones and Pewsey 2009": "Jones, M. C. and Pewsey, A. (2009). Sinh-arcsinh distributions. "
    "Biometrika, 96, 761–780.",
    "Kammann and Wand 2003": "Kammann, E. E. and Wand, M. P. (2003). Geoadditive models. "
    f"{_JRSS} C, 52, 1–18.",
    "Kohonen 2001": "Kohonen, T. (2001). Self-Organizing Maps, 3rd edition. Springer.",
    "Lange, Little and Taylor 1989": "Lange, K. L., Little, R. J. A. and Taylor, J. M. G. (1989). "
    f"Robust statistical modeling using the t distribution. {_JASA}, 84, 881–896.",
    "Liang and Zeger 1986": "Liang, K.-Y. and Zeger, S. L. (1986). Longitudinal data analysis "
    "using generalized linear models. Biometrika, 73, 13–22.",
    "MacKay 1992": "MacKay, D. J. C. (1992). A practical Bayesian framework for backpropagation "
    "networks. Neural Computation, 4, 448–472.",
    "MacKay 1994": "MacKay, D. J. C. (1994). Bayesian nonlinear modeling for the prediction "
    "competition. ASHRAE Transactions, 100, 1053–1062.",
    "MacKinnon and White 1985": "MacKinnon, J. G. and White, H. (1985). Some "
    "heteroskedasticity-consistent covariance matrix estimators with improved finite sample "
    "properties. Journal of Econometrics, 29, 305–325.",
    "Marra and Wood 2011": "Marra, G. and Wood, S. N. (2011). Practical variable selection for "
    "generalized additive models. Computational Statistics & Data Analysis, 55, 2372–2387.",
    "Marra and Wood 2012": "Marra, G. and Wood, S. N. (2012). Coverage properties of confidence "
    "intervals for generalized additive model components. Scandinavian Journal of Statistics, 39, "
    "53–74.",
    "McCullagh 1980": "McCullagh, P. (1980). Regression models for ordinal data. "
    f"{_JRSS} B, 42, 109–142.",
    "Meyer 2003": "Meyer, M. C. (2003). A test for linear versus convex regression function using "
    "shape-restricted regression. Biometrika, 90, 223–232.",
    "Meyer 2012": "Meyer, M. C. (2012). Constrained penalized splines. The Canadian Journal of "
    "Statistics, 40, 190–206.",
    "Nadeau and Bengio 2003": "Nadeau, C. and Bengio, Y. (2003). Inference for the generalization "
    "error. Machine Learning, 52, 239–281.",
    "Nelder and Wedderburn 1972": "Nelder, J. A. and Wedderburn, R. W. M. (1972). Generalized "
    f"linear models. {_JRSS} A, 135, 370–384.",
    "Platt 2000": "Platt, J. C. (2000). Probabilities for SV machines. In Advances in Large Margin "
    "Classifiers, 61–74. MIT Press.",
    "Pya and Wood 2015": "Pya, N. and Wood, S. N. (2015). Shape constrained additive models. "
    "Statistics and Computing, 25, 543–559.",
    "Rigby and Stasinopoulos 2005": "Rigby, R. A. and Stasinopoulos, D. M. (2005). Generalized "
    f"additive models for location, scale and shape. {_JRSS} C, 54, 507–554.",
    "Rigby and Stasinopoulos 2006": "Rigby, R. A. and Stasinopoulos, D. M. (2006). Using the "
    "Box–Cox t distribution in GAMLSS to model skewness and kurtosis. Statistical Modelling, 6, "
    "209–229.",
    "Ripley 1996": "Ripley, B. D. (1996). Pattern Recognition and Neural Networks. Cambridge "
    "University Press.",
    "Stone 1974": "Stone, M. (1974). Cross-validatory choice and assessment of statistical "
    f"predictions. {_JRSS} B, 36, 111–147.",
    "Stone 1977": "Stone, C. J. (1977). Consistent nonparametric regression. The Annals of "
    "Statistics, 5, 595–620.",
    "Tweedie 1984": "Tweedie, M. C. K. (1984). An index which distinguishes between some important "
    "exponential families. In Statistics: Applications and New Directions, 579–604. Indian "
    "Statistical Institute.",
    "Vapnik 1995": "Vapnik, V. N. (1995). The Nature of Statistical Learning Theory. Springer.",
    "Wedderburn 1974": "Wedderburn, R. W. M. (1974). Quasi-likelihood functions, generalized "
    "linear models, and the Gauss–Newton method. Biometrika, 61, 439–447.",
    "Wood 2003": f"Wood, S. N. (2003). Thin plate regression splines. {_JRSS} B, 65, 95–114.",
    "Wood 2006": "Wood, S. N. (2006). Low-rank scale-invariant tensor product smooths for "
    "generalized additive mixed models. Biometrics, 62, 1025–1036.",
    "Wood 2011": "Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal "
    f"likelihood estimation of semiparametric generalized linear models. {_JRSS} B, 73, 3–36.",
    "Wood 2017": "Wood, S. N. (2017). Generalized Additive Models: An Introduction with R, 2nd "
    "edition. Chapman & Hall/CRC.",
    "Wood, Pya and Säfken 2016": "Wood, S. N., Pya, N. and Säfken, B. (2016). Smoothing parameter "
    f"and model selection for general smooth models. {_JASA}, 111, 1548–1575.",
    "Wu, Lin and Weng 2004": "Wu, T.-F., Lin, C.-J. and Weng, R. C. (2004). Probability estimates "
    "for multi-class classification by pairwise coupling. Journal of Machine Learning Research, "
    "5, 975–1005.",
}


def cited_in(text: str) -> list[str]:
    """The works that the text cites in parentheses, in alphabetical order.

    >>> [each[:18] for each in cited_in("by REML (Wood 2011), as in Cox (1972)")]
    ['Cox, D. R. (1972).', 'Wood, S. N. (2011)']
    """
    found = []
    for key, reference in REFERENCES.items():
        authors, _, year = key.rpartition(" ")
        if any(form in text for form in (f"({key}", f"; {key}", f" {authors} ({year})")):
            found.append(reference)
    return sorted(found, key=lambda each: unicodedata.normalize("NFD", each).lower())
