# Writes distributional.json.gz: fits of mgcv's and gamlss's families with several linear predictors.
# Run it from the root: Rscript tests/reference/distributional.R
# Real data: nlreg's own sets, and MASS's quine (absences from school; Aitkin 1978).
suppressMessages({library(gamlss); library(mgcv)})
set.seed(11)
n <- 400
d <- round(data.frame(x = runif(n), z = runif(n), e = runif(n, 0.5, 2)), 4)
d$g <- factor(sample(c("a", "b", "c"), n, TRUE))
f <- sin(2 * pi * d$x); h <- cos(2 * pi * d$z)
d$normal <- rnorm(n, 2 * f, exp(0.6 * h))
d$amount <- rgamma(n, exp(1.5 - h), scale = exp(f) / exp(1.5 - h))
d$count <- rbinom(n, 1, 1 - exp(-exp(0.7 * h))) * qpois(runif(n, dpois(0, r <- d$e * exp(1 + f))), r)
d$maximum <- 2 * f + exp(0.5 * h) * (rexp(n)^-0.15 - 1) / 0.15
d$skewed <- 2 * f + exp(0.5 * h) * 0.8 * sinh((asinh(rnorm(n)) + 0.4) / 0.8)
d$size <- rBCT(n, 10 + 2 * f, exp(-2 + 0.4 * h), -0.5, 6)
d[vapply(d, is.double, TRUE)] <- signif(d[vapply(d, is.double, TRUE)], 5)
own <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name), stringsAsFactors = TRUE)
sets <- list(simulated = d, quine = MASS::quine, mcycle = own("mcycle"), auto = own("auto"), children = own("children"))
plain <- function(x) signif(unname(x), 6)
shown <- function(data) unique(round(seq(1, nrow(data), length.out = 60)))

by_mgcv <- function(family, data, formula) {
  m <- mgcv::gam(eval(parse(text = formula)), data = sets[[data]], family = eval(parse(text = family)))
  rows <- shown(sets[[data]]); p <- predict(m, sets[[data]][rows, ], se.fit = TRUE)
  list(family = family, data = data, formula = formula, rows = rows - 1, link = plain(p$fit),
       se = plain(p$se.fit), loglik = as.numeric(logLik(m)))
}
two <- function(y, more = "") sprintf('list(%s ~ s(x, k=10, bs="cr"), ~ s(z, k=10, bs="cr")%s)', y, more)
smooth <- list(
  by_mgcv("gaulss()", "simulated", two("normal")),
  by_mgcv("gaulss()", "mcycle", 'list(accel ~ s(times, k=20, bs="cr"), ~ s(times, k=10, bs="cr"))'),
  by_mgcv('gaulss(link=list("log", "logb"))', "auto", 'list(mpg ~ s(weight, k=10) + year, ~ s(weight, k=10))'),
  by_mgcv("gammals()", "simulated", two("amount")),
  by_mgcv("gammals()", "auto", 'list(mpg ~ s(weight, k=10) + s(year, k=8), ~ s(horsepower, k=10))'),
  by_mgcv("ziplss()", "simulated", 'list(count ~ s(x, k=10) + offset(log(e)), ~ s(z, k=10) + g)'),
  by_mgcv("gevlss()", "simulated", two("maximum", ", ~ 1")),
  by_mgcv("gevlss()", "auto", 'list(acceleration ~ s(horsepower, k=10) + s(weight, k=10), ~ s(horsepower, k=10), ~ 1)'),
  by_mgcv("shash()", "simulated", two("skewed", ", ~ 1, ~ 1")),
  by_mgcv("shash()", "children", 'list(bmi ~ s(age, k=10) + sex, ~ s(age, k=10), ~ s(age, k=10), ~ 1)')
)
linear <- list(
  by_mgcv("gaulss(b=0.5)", "auto", "list(mpg ~ weight + year, ~ weight + factor(origin))"),
  by_mgcv("gammals(b=-6)", "auto", "list(mpg ~ weight + year, ~ weight)"),
  by_mgcv("ziplss()", "quine", "list(Days ~ Eth + Age + Lrn, ~ Eth)"),
  by_mgcv("gevlss()", "auto", "list(mpg ~ weight + year, ~ weight, ~ 1)"),
  by_mgcv("shash(b=0.01)", "auto", "list(mpg ~ weight + year, ~ weight, ~ 1, ~ 1)")
)

# gamlss's pb() is a P-spline, on 15 intervals here. Its standard errors are those of each predictor alone.
by_gamlss <- function(family, data, ...) {
  rows_used <<- sets[[data]]; parts <- c(...)
  names <- c("mu", "sigma", "nu", "tau")[seq_along(parts)]
  formulas <- setNames(lapply(gsub("pb\\((\\w+)", "pb(\\1, inter = 15", parts), as.formula), c("formula", paste0(names[-1], ".formula")))
  control <- gamlss.control(c.crit = 1e-7, n.cyc = 300, trace = FALSE)
  m <- do.call(gamlss, c(formulas, list(family = family, data = quote(rows_used), control = control)))
  rows <- shown(rows_used); p <- lapply(names, function(what) predict(m, what, se.fit = TRUE))
  ours <- gsub("pb\\((\\w+)\\)", 's(\\1, k=18, bs="ps")', parts)
  list(family = family, data = data, formula = sprintf("list(%s)", paste(ours, collapse = ", ")),
       rows = rows - 1, link = plain(sapply(p, function(x) x$fit[rows])),
       se = plain(sapply(p, function(x) x$se.fit[rows])), loglik = as.numeric(logLik(m)))
}
smooth <- c(smooth, list(
  by_gamlss("BCCG", "simulated", "size ~ pb(x)", "~ pb(z)", "~ 1"),
  by_gamlss("BCT", "simulated", "size ~ pb(x)", "~ pb(z)", "~ 1", "~ 1"),
  by_gamlss("BCCG", "children", "bmi ~ pb(age)", "~ pb(age)", "~ pb(age)"),
  by_gamlss("BCTo", "auto", "mpg ~ pb(weight) + year", "~ pb(weight)", "~ 1", "~ 1")
))
linear <- c(linear, list(
  by_gamlss("BCCGo", "auto", "mpg ~ weight + year", "~ weight", "~ 1"),
  by_gamlss("BCT", "auto", "mpg ~ weight + year", "~ weight", "~ 1", "~ 1")
))

grid <- expand.grid(y = c(0.3, 2, 7), mu = 2, sigma = c(0.2, 0.9), nu = c(-1.5, 0, 0.3, 2), tau = 4)
grid$bccg_density <- with(grid, dBCCG(y, mu, sigma, nu, log = TRUE))
grid$bccg_cdf <- with(grid, pBCCG(y, mu, sigma, nu))
grid$bct_density <- with(grid, dBCT(y, mu, sigma, nu, tau, log = TRUE))
grid$bct_cdf <- with(grid, pBCT(y, mu, sigma, nu, tau))

out <- gzfile("tests/reference/distributional.json.gz", "w")
results <- list(data = sets[c("simulated", "quine")], smooth = smooth, linear = linear, box_cox = grid)
writeLines(jsonlite::toJSON(results, digits = NA, auto_unbox = TRUE, dataframe = "columns"), out)
close(out)
