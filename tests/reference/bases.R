# Writes bases.json.gz: mgcv's fits, with standard errors, for its other bases, m=, pc=, knots= and
# matrix columns. Each set of data follows an example in the help page that it is named after.
# The Columbus crime data are from Anselin (1988), Spatial Econometrics, table 12.1.
# Run it from the root: Rscript tests/reference/bases.R
suppressMessages(library(mgcv))
sets <- list()
cases <- list()
rounded <- function(d) lapply(d, function(x) if (is.double(x)) signif(x, 5) else x)
plain <- function(x) signif(unname(as.vector(x)), 6)
data <- function(name, ...) sets[[name]] <<- rounded(list(...))
sim <- function(...) { invisible(capture.output(d <- gamSim(...))); d }

# Keeps the linear predictor and its error at up to 100 rows, and at any new rows.
fit <- function(set, formulas, method = "REML", family = "gaussian", knots = NULL, new = NULL) {
  for (formula in formulas) {
    m <- suppressWarnings(
      gam(as.formula(formula), data = sets[[set]], method = method, family = family, knots = knots)
    )
    rows <- unique(round(seq(1, length(m$y), length.out = 100)))
    p <- predict(m, se.fit = TRUE)
    case <- list(
      set = set, formula = formula, method = method, family = family, knots = knots, rows = rows - 1,
      fit = plain(p$fit[rows]), se = plain(p$se.fit[rows]), edf = sum(m$edf), rank = m$rank
    )
    if (!is.null(new)) {
      p <- predict(m, new, se.fit = TRUE)
      case$new <- list(data = new, fit = plain(p$fit), se = plain(p$se.fit))
    }
    cases[[length(cases) + 1]] <<- case[!vapply(case, is.null, TRUE)]
  }
}
bump <- function(x) 0.2 * x^11 * (10 * (1 - x))^6 + 10 * (10 * x)^3 * (1 - x)^10
hills <- function(x, z) {
  pi^0.3 * 0.4 * (1.2 * exp(-(x - 0.2)^2 / 0.09 - (z - 0.3)^2 / 0.16) + 0.8 * exp(-(x - 0.7)^2 / 0.09 - (z - 0.8)^2 / 0.16))
}

# ?adaptive.smooth
set.seed(0)
x <- 1:1000 / 1000
mu <- exp(-400 * (x - .6)^2) + 5 * exp(-500 * (x - .75)^2) / 3 + 2 * exp(-500 * (x - .9)^2)
data("ad", x = x, y = mu + 0.5 * rnorm(1000))
adaptive <- c('y ~ s(x, bs="ad", k=40, m=5)', 'y ~ s(x, bs="ad", k=40, m=5, xt=list(bs="cr"))')
fit("ad", adaptive, "GCV.Cp")
fit("ad", c(adaptive, 'y ~ s(x, bs="ad", m=3)', 'y ~ s(x, bs="ad", k=30, m=2)', 'y ~ s(x, bs="ad", xt=list(bs="cc"))', 'y ~ s(x, bs="ad", xt=list(bs="cp"))'))
x <- runif(2000) * 2 - .5
z <- runif(2000) * 2 - .5
data("ad2", x = x, z = z, truth = exp(-15 * (x^2 + z^2)), y = exp(-15 * (x^2 + z^2)) + rnorm(2000) * .1)
fit("ad2", c('y ~ s(x, z, bs="ad", k=15, m=1)', 'y ~ s(x, z, bs="ad", k=15, m=3)'))

# ?b.spline
set.seed(5)
do.call(data, c("bs", sim(1, n = 400, scale = 2)[c("y", "x0", "x1", "x2", "x3")]))
fit("bs", c(
  'y ~ s(x0, bs="bs", m=c(4, 2), k=10) + s(x1, bs="bs", k=10) + s(x2, k=15, bs="bs", m=c(4, 3, 0)) + s(x3, bs="bs", m=c(1, 0), k=10)',
  'y ~ s(x2, bs="bs", m=c(3, 2, 1), k=12) + s(x1, bs="bs", m=2, k=10)',
  'y ~ s(x2, bs="ps", m=c(2, 3), k=12) + s(x1, bs="ps", m=1, k=8) + s(x0, bs="ps", m=c(2, 0), k=8)',
  'y ~ s(x2, bs="cp", m=c(1, 1), k=12) + s(x1, bs="ps", m=c(0, 1), k=8)',
  'y ~ s(x2, m=3, k=11) + s(x1, m=1, k=9) + s(x0, bs="ts", m=1, k=9)',
  'y ~ s(x2, bs="gp", k=12) + s(x1, bs="ds", k=12) + s(x0, bs="gp", m=c(2, 0.5, 1.5), k=10)',
  'y ~ s(x2, bs="gp", m=c(4, 0.2), k=15) + s(x1, bs="gp", m=c(-5, 0.5), k=10)',
  'y ~ te(x1, x2, bs="ps", m=1, k=6)', 'y ~ te(x1, x2, bs=c("tp", "cc"), m=1, k=6)',
  'y ~ te(x1, x2, bs=c("bs", "cp"), m=list(c(3, 1), c(2, 2)), k=7)',
  'y ~ te(x1, x2, bs="ps", k=6, np=FALSE)', 'y ~ te(x1, x2, bs="gp", k=6)',
  'y ~ s(x0, x1, k=30) + s(x3, x2, m=c(2, 0), k=30) + x2', 'y ~ s(x1, x2, x0, m=2, k=50)'
))
x <- runif(100)
data("beyond", x = x, y = bump(x) + rnorm(100) * 2)
new <- list(x = seq(-.7, 1.7, length = 13))
fit("beyond", c("y ~ s(x, m=1, k=20)", 'y ~ s(x, bs="bs", m=c(3, 1), k=20)', 'y ~ s(x, bs="bs", m=c(4, 2), k=15)'), new = new)
fit("beyond", 'y ~ s(x, bs="bs", m=c(3, 1), k=20)', knots = list(x = c(-.5, 0, 1, 1.5)), new = new)
uneven <- c(-.4, -.3, -.2, -.1, -.001, .05, .15, .21, .3, .32, .4, .6, .65, .75, .9, 1.001, 1.1, 1.2, 1.3, 1.4)
fit("beyond", 'y ~ s(x, bs="bs", m=c(4, 2), k=15)', knots = list(x = uneven))

# ?p.spline
set.seed(6)
x <- sort(runif(200) * 10)
data("ps", x = x, z = runif(200), y = rpois(200, exp(sin(x * 2 * pi / 10) + .5)))
fit("ps", 'y ~ s(x, bs="cp") + s(z, bs="ps")', "GCV.Cp", "poisson")
fit("ps", 'y ~ s(x, bs="cp") + s(z, bs="ps")', "GCV.Cp", "poisson", list(x = c(0, 10), z = c(0, 1)))
fit("ps", 'y ~ s(x, bs="cp", k=12) + s(z, bs="ps", k=13)', "GCV.Cp", "poisson", list(x = seq(0, 10, length = 13), z = (-3):13 / 10))
fit("ps", c('y ~ te(x, z, bs=c("cc", "cr"), k=5)', 'y ~ s(x, bs="cc", k=8) + ti(x, z, bs=c("cc", "ps"), k=5)'), family = "poisson", knots = list(x = c(0, 10)))

# ?tprs
set.seed(2)
x <- runif(100)
data("tp", x = x, y = x + x^2 * .2 + rnorm(100) * .1)
fit("tp", c("y ~ s(x, m=c(2, 0)) + x", "y ~ s(x, m=c(2, 0))"))
fit("tp", c("y ~ s(x, k=10, m=2)", 'y ~ s(x, k=10, bs="cr")'), knots = list(x = seq(0, 1, length = 10)))

# ?Duchon.spline and ?gp.smooth
set.seed(1)
do.call(data, c("ds", sim(2, n = 200, scale = .05)$data[c("y", "x", "z")]))
fit("ds", sprintf('y ~ s(x, z, bs="ds", m=c(%s), k=50)', c("2, 0", "1, .5", "2, .5")), "GCV.Cp")
fit("ds", sprintf('y ~ s(x, z, bs="gp", k=50%s)', c("", ", m=c(1, .5)", ", m=c(-1, .5)")), "GCV.Cp", new = list(x = seq(-1, 2, .5), z = rep(.5, 7)))
fit("ds", c('y ~ s(x, z, bs="ts")', "y ~ s(x, z, m=3)", 'y ~ s(x, z, bs="gp")', 'y ~ s(x, z, bs="ds", m=1)'))
fit("ds", "y ~ s(x, z, k=20)", knots = as.list(expand.grid(x = 0:4 / 4, z = 0:4 / 4)))

# ?Spherical.Spline
set.seed(0)
lo <- runif(400) * 2 * pi - pi
la <- asin(runif(400, -1, 1))
data("sos", la = la * 180 / pi, lo = lo * 180 / pi, y = sin(lo) * cos(la - .3) + rnorm(400) * .2)
fit("sos", 'y ~ s(la, lo, bs="sos", k=60)', "GCV.Cp")
fit("sos", 'y ~ s(la, lo, bs="sos", k=60)', "GCV.Cp", knots = lapply(sets$sos[c("la", "lo")], head, 100))
fit("sos", sprintf('y ~ s(la, lo, bs="sos", m=%d, k=40)', c(-2, 1:4)))

# ?te
set.seed(3)
v <- runif(500); w <- runif(500); u <- runif(500)
data("te", v = v, w = w, u = u, y = hills(v, w) * (u - 0.5)^2 * 20 + rnorm(500) * 0.2, flat = hills(v, w) + rnorm(500) * 0.2)
fit("te", 'y ~ te(v, w, u, k=c(30, 5), d=c(2, 1), bs=c("ds", "cr"), m=list(c(1, .5), rep(0, 0)))', "GCV.Cp")
fit("te", "flat ~ ti(v) + ti(v, w, mc=c(0, 1))", "GCV.Cp")
fit("te", c(
  'y ~ te(v, w, u, k=c(30, 5), d=c(2, 1), bs=c("ds", "cr"), m=list(c(1, .5), rep(0, 0)))',
  "y ~ te(v, w, u, d=c(2, 1), k=c(25, 5))", "y ~ s(v, w, k=20) + s(u, k=5) + ti(v, w, u, d=c(2, 1), k=c(20, 5))"
))

# ?identifiability, and Pedersen et al.'s (2019) model GI
set.seed(53)
x <- runif(300); z <- runif(300)
y <- c(sin(x[1:100] * 4), exp(3 * x[101:200]) / 10 - .1, plogis(-10 * (x[201:300] - .5)) - 0.9933071)
data("pc", x = x, z = z, fac = factor(rep(c("a", "b", "c"), each = 100)), y = y + z * (1 - z) * 5 + rnorm(300) * .4)
fit("pc", "y ~ s(x, by=fac, pc=0) + s(z)", "GCV.Cp")
fit("pc", c(
  'y ~ s(x, k=8, m=2) + s(x, by=fac, k=8, m=1) + s(fac, bs="re") + s(z, k=8)',
  "y ~ te(x, z, by=fac, pc=list(x=0, z=0.5), k=4)", "y ~ s(x, by=z, pc=0.5, k=8)"
))

# ?mrf
utils::data(columb, columb.polys)
data("mrf", crime = columb$crime, income = columb$income, district = columb$district)
xt <- list(polys = columb.polys)
nb <- smoothCon(s(district, bs = "mrf", xt = xt), columb)[[1]]$xt$nb
fit("mrf", c(
  'crime ~ s(district, bs="mrf", xt=xt)', 'crime ~ s(district, bs="mrf", k=20, xt=xt)',
  'crime ~ s(district, bs="mrf", k=20, xt=xt) + s(income)', 'crime ~ s(district, bs="mrf", k=20, xt=list(nb=nb)) + s(income)'
))
set.seed(4)
at <- sample(49, 400, TRUE, 1:49 + 10)
time <- runif(400)
data("mrf2", district = columb$district[at], time = time, y = rpois(400, exp(1 + scale(columb$x)[at] * sin(3 * time) / 2)))
fit("mrf2", c(
  'y ~ s(district, bs="mrf", k=12, xt=xt)', 'y ~ s(district, bs="mrf", xt=xt, by=time)',
  'y ~ te(district, time, bs=c("mrf", "cr"), k=c(12, 5), xt=list(xt, NULL))'
), family = "poisson")

# ?linear.functional.terms
set.seed(0)
x <- runif(400, 0, .9)
data("sum", X = cbind(x, x + .1), y = bump(x) + bump(x + .1) + rnorm(400) * 2)
fit("sum", "y ~ s(X)", "GCV.Cp", new = list(X = c(.2, .3, .7)))
inner <- expand.grid(x = (1:5 - .5) / 50, z = (1:5 - .5) / 50)
outer <- expand.grid(x = 0:9 / 10, z = 0:9 / 10)
X <- outer(outer$x, inner$x, "+"); Z <- outer(outer$z, inner$z, "+"); L <- X * 0 + 1 / 2500
data("integral", X = X, Z = Z, L = L, L1 = rowSums(L), y = rowSums(L * hills(X, Z)) + rnorm(100) * 5e-4)
fit("integral", c("y ~ s(X, Z, by=L) + L1 - 1", "y ~ te(X, Z, by=L) + L1 - 1"), "GCV.Cp")
x <- seq(0, 1, length = 100)
peaks <- function() { m <- sample(5, 1); colSums(matrix(dnorm(rep(x, each = m), runif(m), (runif(m) + .5) / 10), m)) }
L <- round(t(replicate(200, peaks())), 2)
data("signal", X = matrix(x, 200, 100, byrow = TRUE), L = L, y = drop(L %*% bump(x)) / 10 + rnorm(200) * 20)
fit("signal", "y ~ s(X, by=L, k=20)", "GCV.Cp", new = list(X = 0:10 / 10, L = rep(1, 11)))
fit("signal", 'y ~ s(X, by=L, k=30, bs="ad", m=3)')
# A distributed lag, as in Wood (2017), section 7.4.2
heat <- embed(round(as.vector(arima.sim(list(ar = 0.6), 505)), 2), 6)
lag <- matrix(0:5, 500, 6, byrow = TRUE)
data("lag", heat = heat, lag = lag, y = rpois(500, exp(2 + rowSums(0.05 * heat^2 * exp(-lag / 2)))))
fit("lag", c("y ~ te(heat, lag, k=c(6, 4))", "y ~ s(lag, by=I(heat^2), k=5)"), family = "poisson")

out <- gzfile("tests/reference/bases.json.gz", "w")
results <- list(sets = sets, cases = cases, polys = columb.polys, nb = lapply(nb, I))
writeLines(jsonlite::toJSON(results, digits = NA, auto_unbox = TRUE, na = "null"), out)
close(out)
