# Writes mixed.json.gz: factor smooths, id= and random effects by mgcv, and variances by lme4.
# The simulated data are those of the examples in the help pages that are named below.
# Run from the root: Rscript tests/reference/mixed.R
suppressMessages({library(jsonlite); library(mgcv); library(lme4)})
frames <- smooths <- mixed <- list()
keep <- function(name, d) {
  d <- data.frame(lapply(d, function(x) if (is.double(x)) round(x, 4) else x))
  frames[[name]] <<- droplevels(d)
}
by_mgcv <- function(name, formula, method = "REML", family = "gaussian", ours = formula, ...) {
  d <- frames[[name]]
  fit <- gam(as.formula(formula), data = d, method = method, family = family, ...)
  found <- predict(fit, se.fit = TRUE)
  rows <- seq(1, nrow(d), length.out = min(nrow(d), 60)) %/% 1
  capture.output(components <- if (method != "GCV.Cp") gam.vcomp(fit))
  if (is.list(components)) components <- components$vc
  is_effect <- sapply(fit$smooth, inherits, "random.effect")
  numbers <- unlist(lapply(fit$smooth[is_effect], function(s) s$first.sp:s$last.sp))
  smooths[[length(smooths) + 1]] <<- list(
    data = name, formula = ours, method = method, family = family, rows = rows - 1,
    link = as.numeric(found$fit)[rows], se = as.numeric(found$se.fit)[rows], edf = sum(fit$edf),
    components = if (length(numbers)) unname(components[numbers, , drop = FALSE]) else list()
  )
}
by_lme4 <- function(name, formula, family = "gaussian", method = "REML") {
  d <- frames[[name]]
  fit <- if (family == "gaussian") lmer(formula, d, REML = method == "REML") else
    glmer(formula, d, family = family)
  mixed[[length(mixed) + 1]] <<- list(
    data = name, formula = formula, family = family, method = method,
    sd = I(sort(as.data.frame(VarCorr(fit))$sdcor)), coef = I(unname(fixef(fit))),
    se = I(unname(sqrt(diag(as.matrix(vcov(fit))))))
  )
}

# ?factor.smooth and ?smooth.construct.fs.smooth.spec
set.seed(0)
f0 <- function(x) 2 * sin(pi * x)
f1 <- function(x, a = 2, b = -1) exp(a * x) + b
f2 <- function(x) 0.2 * x^11 * (10 * (1 - x))^6 + 10 * (10 * x)^3 * (1 - x)^10
n <- 500; nf <- 25
fac <- sample(1:nf, n, replace = TRUE)
x0 <- runif(n); x1 <- runif(n); x2 <- runif(n)
a <- rnorm(nf) * .2 + 2; b <- rnorm(nf) * .5
f <- f0(x0) + f1(x1, a[fac], b[fac]) + f2(x2)
y <- f + rnorm(n) * 2
waves <- f0(x1) + rnorm(nf)[fac] + rnorm(nf)[fac] * x1 + rnorm(nf)[fac] * sin(6 * x1)
keep("curves", data.frame(y, x0, x1, x2, fac = factor(fac), wavy = waves + rnorm(n) / 2,
                          count = rpois(n, exp(waves / 2))))
by_mgcv("curves", 'y ~ s(x0) + s(x1, fac, bs="fs", k=5) + s(x2, k=20)')
by_mgcv("curves", 'y ~ s(x0) + s(x1, fac, bs="fs", k=5) + s(x2, k=20)', "ML")
by_mgcv("curves", 'y ~ s(x0) + s(x1) + s(x1, fac, bs="sz", k=5) + s(x2, k=20)')
by_mgcv("curves", 'wavy ~ s(x1) + s(x1, fac, bs="fs", k=6)')
by_mgcv("curves", 'wavy ~ s(x1) + s(fac, x1, bs="fs", k=6, m=1)')
by_mgcv("curves", 'wavy ~ s(x1) + s(x1, fac, bs="fs", k=6, xt="cr")')
by_mgcv("curves", 'wavy ~ s(x1) + s(x1, fac, bs="fs", k=6, xt=list(bs="cc"))')
by_mgcv("curves", 'count ~ s(x1) + s(x1, fac, bs="fs", k=5, m=1)', family = "poisson")
by_mgcv("curves", 'wavy ~ s(x1) + te(x1, fac, bs=c("cr", "re"), k=c(6, 25))')
by_mgcv("curves", 'wavy ~ s(x1) + s(fac, bs="re", k=25) + ti(fac, x1, bs=c("re", "tp"))')
by_mgcv("curves", 'wavy ~ s(x1) + s(x1, fac, bs="sz", k=6, id=1, xt=list(bs="cr"))')

# ?smooth.construct.sz.smooth.spec and ?gam.models
set.seed(0)
keep("levels", gamSim(4, verbose = FALSE)[c("y", "x0", "x2", "fac")])
by_mgcv("levels", 'y ~ s(x2) + s(fac, x2, bs="sz") + s(x0)')
by_mgcv("levels", 'y ~ s(x2) + s(fac, x2, bs="sz") + s(x0)', "GCV.Cp")
by_mgcv("levels", "y ~ fac + s(x2, by=fac, id=1) + s(x0)", "GCV.Cp")
by_mgcv("levels", "y ~ fac + s(x2, by=fac, id=1) + s(x0)")
n <- 600
x <- runif(n)
f1 <- factor(sample(c("a", "b", "c"), n, replace = TRUE))
g2 <- factor(sample(c("foo", "bar"), n, replace = TRUE))
mu <- f2(x)
for (i in 1:3) mu <- mu + exp(2 * (2 - i) * x) * (f1 == levels(f1)[i])
for (i in 1:2) mu <- mu + 10 * i * x * (1 - x) * (g2 == levels(g2)[i])
keep("two factors", data.frame(y = mu + rnorm(n), x, f1, f2 = g2))
by_mgcv("two factors",
        'y ~ s(x) + s(f1, x, bs="sz") + s(f2, x, bs="sz") + s(f1, f2, x, bs="sz", id=1)')
by_mgcv("two factors", 'y ~ s(x) + s(f1, f2, x, bs="sz", k=5)')

# ?random.effects
keep("Rail", data.frame(travel = nlme::Rail$travel, Rail = factor(nlme::Rail$Rail, ordered = FALSE)))
by_mgcv("Rail", 'travel ~ s(Rail, bs="re")')
d <- gamSim(1, n = 400, scale = 2, verbose = FALSE)[c("y", "x0", "x1", "x2", "x3")]
fac <- sample(1:20, 400, replace = TRUE)
keep("intercepts", transform(d, y = y + (rnorm(20) * .5)[fac], fac = factor(fac)))
by_mgcv("intercepts", 'y ~ s(fac, bs="re") + s(x0) + s(x1) + s(x2) + s(x3)', "ML")

# ?smooth.construct.re.smooth.spec
set.seed(4)
nb <- 50; n <- 400
b <- rnorm(nb) * 2
r <- sample(1:nb, n, replace = TRUE)
keep("one variance", data.frame(y = 2 + b[r] + rnorm(n), r = factor(r)))
by_mgcv("one variance", 'y ~ s(r, bs="re")')
b <- c(rnorm(nb / 2) * 2, rnorm(nb / 2) * .5)
r <- sample(1:nb, n, replace = TRUE)
keep("two variances", data.frame(y = 2 + b[r] + rnorm(n), r = factor(r)))
S <- list(diag(rep(c(1, 0), each = nb / 2)), diag(rep(c(0, 1), each = nb / 2)))
by_mgcv("two variances", 'y ~ s(r, bs="re", xt=list(S=S, rank=c(25, 25)))')

# ?gam.vcomp
set.seed(3)
d <- gamSim(1, n = 400, dist = "normal", scale = 2, verbose = FALSE)[c("y", "x0", "x1", "x2", "x3")]
a <- factor(sample(1:10, 400, replace = TRUE))
b <- factor(sample(1:7, 400, replace = TRUE))
d$y <- d$y + drop(model.matrix(~ a - 1) %*% rnorm(10) * .5 + model.matrix(~ b - 1) %*% rnorm(7) * .3 +
                    model.matrix(~ a:b - 1) %*% rnorm(70) * .7)
keep("crossed", cbind(d, a, b))
by_mgcv("crossed", paste('y ~ s(a, bs="re") + s(b, bs="re") + s(a, b, bs="re") + s(x0, id=1) +',
                         "s(x1, id=1) + s(x2, k=15) + s(x3)"), "ML")

# lme4's data. Of InstEval, two departments, whose students and lecturers are crossed.
keep("sleepstudy", sleepstudy)
keep("Penicillin", Penicillin)
keep("Pastes", Pastes)
keep("InstEval", InstEval[InstEval$dept %in% c(2, 10), c("y", "s", "d", "service")])
keep("cbpp", cbpp)
keep("grouseticks", grouseticks[c("TICKS", "YEAR", "cHEIGHT", "BROOD", "INDEX", "LOCATION")])
keep("VerbAgg", transform(VerbAgg, y = as.integer(r2 == "Y"))[c("y", "btype", "id", "item")])
by_lme4("sleepstudy", "Reaction ~ Days + (1 | Subject)")
by_lme4("sleepstudy", "Reaction ~ Days + (Days || Subject)")
by_lme4("sleepstudy", "Reaction ~ Days + (1 + Days || Subject)", method = "ML")
by_lme4("sleepstudy", "Reaction ~ Days + (0 + Days | Subject)")
by_lme4("Penicillin", "diameter ~ (1 | plate) + (1 | sample)")
by_lme4("Pastes", "strength ~ (1 | batch/cask)")
by_lme4("Pastes", "strength ~ (1 | batch:cask)")
by_lme4("InstEval", "y ~ service + (1 | s) + (1 | d)")
by_lme4("cbpp", "cbind(incidence, size - incidence) ~ period + (1 | herd)", "binomial", "ML")
by_lme4("VerbAgg", "y ~ btype + (1 | id) + (1 | item)", "binomial", "ML")
by_lme4("grouseticks", "TICKS ~ YEAR + cHEIGHT + (1 | LOCATION/BROOD) + (1 | INDEX)", "poisson", "ML")

file <- gzfile("tests/reference/mixed.json.gz", "w")
factors <- lapply(frames, function(d) lapply(Filter(is.factor, d), levels))
writeLines(toJSON(list(frames = frames, factors = factors, smooths = smooths, mixed = mixed),
                  digits = 7, auto_unbox = TRUE, dataframe = "columns"), file)
close(file)
