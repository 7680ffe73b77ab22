# Writes shapes.json.gz: scam's fits of the examples in its help pages, and of real data.
# Run from the root: Rscript tests/reference/shapes.R
# trees and DNase are from R's datasets (Ryan, Joiner and Ryan 1976; Davidian and Giltinan 1995).
suppressMessages({library(jsonlite); library(scam)})
fits <- list()
add <- function(name, formula, data, family = "gaussian", knots = NULL, ...) {
  source <- data
  if (is.character(data)) {
    data <- read.csv(sprintf("nlreg/datasets/%s.csv.gz", data))
  } else {
    source <- data <- data.frame(lapply(data, function(x) if (is.factor(x)) x else signif(x, 5)))
  }
  fit <- scam(as.formula(formula), eval(parse(text = family)), data, knots = knots, ...)
  rows <- round(seq(1, nrow(data), length.out = min(nrow(data), 100)))
  found <- predict(fit, data[rows, ], se.fit = TRUE)
  fits[[name]] <<- list(
    formula = formula, family = family, knots = knots, data = source, rows = rows - 1,
    link = signif(as.vector(found$fit), 6), se = signif(as.vector(found$se.fit), 4),
    truth = if (!is.null(data$f)) data$f[rows]
  )
}
bump <- function(x) 3 * exp(-x^2)
noisy <- function(data, sd) transform(data, y = f + rnorm(nrow(data)) * sd)
counts <- function(data) transform(data, y = rpois(nrow(data), exp(f)))
two_terms <- function(n) {
  x1 <- runif(n) * 6 - 3
  x2 <- runif(n) * 4 - 1
  data.frame(x1, x2, f = bump(x1) + plogis(4 * x2))
}
curve <- function(x, f) data.frame(x, f = f(x))
varying <- function(x, f) transform(data.frame(x, z = runif(length(x), -2, 3)), f = f(x) * z)
by_level <- function(x, sd, ...) {
  curves <- cbind(...)
  e <- rnorm(length(x), 0, sd)
  fac <- sample(seq_len(ncol(curves)), length(x), replace = TRUE)
  f <- curves[cbind(seq_along(x), fac)]
  data.frame(x, fac = factor(letters[fac]), f, y = f + e)
}

# ?scam
set.seed(4); add("scam 1", "y ~ s(x1, bs='cr') + s(x2, bs='mpi')", noisy(two_terms(200), 0.5))
set.seed(4); x1 <- runif(200) * 4 - 1; x2 <- runif(200) * 3 - 1
d <- noisy(data.frame(x1, x2, f = plogis(4 * x1) + exp(-3 * x2) / 15), 0.4)
add("scam 2", "y ~ s(x1, bs='mpi') + s(x2, bs='mdcx')", d)
set.seed(2); d <- counts(two_terms(200))
add("scam poisson", "y ~ s(x1, bs='cr') + s(x2, bs='mpi')", d, "poisson", optimizer = c("efs", "bfgs"))
set.seed(6); x1 <- runif(300) * 6 - 3; x2 <- runif(300) * 4 - 1; x3 <- runif(300) * 6 - 3
f <- 1.5 * (sin(1.5 * x1) + plogis(10 * (x2 + 0.75)) + plogis(5 * (x2 - 0.75))) + bump(x3)
d <- data.frame(x1, x2, x3, f, y = rgamma(300, shape = 1, scale = exp(f)))
add("scam gamma", "y ~ s(x1, bs='ps') + s(x2, k=15, bs='mpi') + s(x3, bs='ps')", d,
    "Gamma(link='log')", optimizer = c("efs", "bfgs"))
add("scam unpenalised",
    "y ~ s(x1, bs='ps') + s(x2, k=15, bs='mpi', fx=TRUE) + s(x3, bs='ps', fx=TRUE)", d,
    "Gamma(link='log')", optimizer = c("efs", "bfgs"))
set.seed(2); d <- two_terms(200); d$a <- factor(letters[sample(1:10, 200, replace = TRUE)])
d$f <- d$f + (rnorm(10) * 0.5)[d$a]
add("scam random", "y ~ s(x1, bs='cr') + s(x2, bs='mpi') + s(a, bs='re')", noisy(d, 0.4))
set.seed(8); d <- two_terms(500)
d$y <- d$f + as.vector(filter(rnorm(500, 0, sd = 2), 0.6, "recursive"))
add("scam AR1", "y ~ s(x1, bs='cr') + s(x2, k=25, bs='mpi')", d, AR1.rho = 0.6, optimizer = "efs")

# ?smooth.construct.mpi.smooth.spec, and so on for each basis
set.seed(12); d <- counts(curve(runif(100) * 4 - 1, function(x) 4 * plogis(4 * x)))
add("mpi", "y ~ s(x, k=15, bs='mpi')", d, "poisson")
add("mpi knots", "y ~ s(x, k=15, bs='mpi')", d, "poisson", list(x = c(
  -1.5, -1.2, -0.99, -0.97, -0.7, -0.5, -0.3, 0, 0.7, 0.9, 1.1, 1.22, 1.5, 2.2, 2.77, 2.93, 2.99,
  3.2, 3.6
)))
set.seed(10); x <- runif(400)
add("mpi by", "y ~ fac + s(x, by=fac, bs='mpi')", by_level(x, 2, log(5 * x), exp(2 * x) - 4, 5 * sin(x)))
set.seed(3); d <- noisy(varying(sort(runif(200, -1, 2)), function(x) exp(1.3 * x) - 5), 2)
add("mpiBy", "y ~ s(x, by=z, bs='mpiBy')", d)
set.seed(3); d <- counts(curve(runif(100) * 3 - 1, function(x) exp(-1.3 * x)))
add("mpd", "y ~ s(x, k=15, bs='mpd')", d, "poisson")
set.seed(3); x <- runif(400)
add("mpd by", "y ~ fac + s(x, by=fac, bs='mpd')", by_level(x, 2, -log(5 * x), 4 - exp(2 * x), -5 * sin(x)))
set.seed(3); d <- noisy(varying(sort(runif(100, -1, 2)), function(x) exp(-1.3 * x)), 0.4)
add("mpdBy", "y ~ s(x, k=15, by=z, bs='mpdBy')", d, optimizer = "efs")
set.seed(16); d <- curve(sort(2 * runif(100) - 1), function(x) 4 * x^2)
add("cx", "y ~ s(x, k=15, bs='cx')", noisy(d, 0.4))
set.seed(18); add("cx poisson", "y ~ s(x, k=15, bs='cx')", counts(d), "poisson", optimizer = "efs")
set.seed(9); x <- sort(runif(400, -0.5, 0.5))
add("cx by", "y ~ fac + s(x, by=fac, bs='cx')", by_level(x, 1.5, 0.7 * x - cos(x) + 3, 20 * x^2),
    optimizer = "efs")
set.seed(6); d <- noisy(varying(sort(2 * runif(100) - 1), function(x) 4 * x^2), 0.6)
add("cxBy", "y ~ s(x, k=15, by=z, bs='cxBy')", d)
set.seed(1); d <- curve(sort(2 * runif(100) - 1), function(x) -4 * x^2)
add("cv", "y ~ s(x, k=15, bs='cv')", noisy(d, 0.45))
add("cv poisson", "y ~ s(x, k=15, bs='cv')", counts(transform(d, f = f + log(15))), "poisson")
set.seed(9); x <- sort(runif(400, -0.5, 0.5))
add("cv by", "y ~ fac + s(x, by=fac, bs='cv')", by_level(x, 1.5, cos(x) - 0.7 * x - 3, -20 * x^2),
    optimizer = "efs")
set.seed(6); d <- noisy(varying(sort(2 * runif(100) - 1), function(x) -4 * x^2), 0.6)
add("cvBy", "y ~ s(x, k=15, by=z, bs='cvBy')", d)
set.seed(1); d <- counts(curve(runif(100) * 2, function(x) 5 * x^2 / 8))
add("micx", "y ~ s(x, bs='micx')", d, "poisson")
set.seed(10); add("micxBy", "y ~ s(x, by=z, bs='micxBy')", noisy(varying(runif(100) * 2, function(x) x^2), 0.4))
half_log <- function(x) log(x) / 2
set.seed(3); add("micv", "y ~ s(x, k=15, bs='micv')", noisy(curve(sort(runif(100) * 99 + 1), half_log), 0.3))
set.seed(3); d <- noisy(varying(sort(runif(100) * 99 + 1), half_log), 0.3)
add("micvBy", "y ~ s(x, k=15, by=z, bs='micvBy') - 1", d)
sixth <- function(x) (x - 3)^6 / 1000
set.seed(2); add("mdcx", "y ~ s(x, k=15, bs='mdcx')", noisy(curve(sort(runif(100) * 3 - 1), sixth), 0.4))
set.seed(6); d <- noisy(varying(sort(runif(100) * 3 - 1), sixth), 0.4)
add("mdcxBy", "y ~ s(x, k=15, by=z, bs='mdcxBy')", d)
set.seed(2); add("mdcv", "y ~ s(x, bs='mdcv')", noisy(curve(sort(runif(100)), function(x) -x^4), 0.2))
set.seed(6); d <- noisy(varying(sort(runif(100)), function(x) -x^4), 0.4)
add("mdcvBy", "y ~ s(x, k=15, by=z, bs='mdcvBy')", d)

add("trees", "Volume ~ s(Girth, bs='mpi') + s(Height, bs='mpi')", trees, "Gamma(link='log')")
add("DNase", "density ~ s(log_conc, k=8, bs='mpi')", with(DNase, data.frame(density, log_conc = log(conc))))
add("auto", "mpg ~ s(weight, bs='mdcx') + s(year, bs='mpi')", "auto")
add("auto horsepower", "mpg ~ s(horsepower, bs='mpd')", "auto")
add("wage", "wage ~ s(age, bs='cv') + education", "wage")

file <- gzfile("tests/reference/shapes.json.gz", "w", compression = 9)
writeLines(toJSON(fits, dataframe = "columns", digits = NA, auto_unbox = TRUE, null = "null"), file)
close(file)
