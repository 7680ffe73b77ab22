# Writes margins.json.gz: marginaleffects' answers for lm, glm and mgcv's gam.
# It takes some minutes. Run from the root: Rscript tests/reference/margins.R
suppressMessages({library(jsonlite); library(mgcv); library(splines); library(marginaleffects)})
options(marginaleffects_safe = FALSE)
set.seed(1)
n <- 600
d <- data.frame(x = round(runif(n, 1, 5), 3), z = round(rnorm(n), 3), b = rbinom(n, 1, 0.4),
                g = factor(sample(c("a", "b", "c"), n, TRUE)), h = factor(sample(c("u", "v"), n, TRUE)),
                school = factor(sprintf("s%02d", rep(1:40, each = 15))),
                w = round(runif(n, 0.5, 3), 2), t = round(runif(n, 1, 4), 2), trials = sample(3:12, n, TRUE))
eta <- with(d, sin(1.5 * x) + 0.4 * z + (g == "b") * (0.2 + 0.2 * x) + 0.5 * (g == "c") + 0.4 * b +
              0.3 * z * (h == "v") + rnorm(40, 0, 0.3)[school])
d$y <- round(5 + eta + rnorm(n, 0, 0.2 * d$x), 3)
d$yes <- rbinom(n, 1, plogis(eta - 0.5))
d$count <- rpois(n, d$t * exp(0.5 * eta))
d$amount <- round(rgamma(n, 5, 5 / exp(1 + 0.4 * eta)), 3)
d$share <- rbinom(n, d$trials, plogis(eta - 0.5)) / d$trials

# Each question is the call in nlreg, and the same in R with the model `m`, the covariance `V` and
# the rows `d`, whose weights are `d$wt`.
ask <- function(f, ..., newdata = d, wts = "wt", type = "response") {
  f(m, newdata = newdata, wts = wts, vcov = V, type = type, numderiv = "fdcenter", ...)
}
set_to <- function(...) merge(d[setdiff(names(d), names(list(...)))], expand.grid(...))
questions <- list(
  "avg_predictions()" = quote(ask(avg_predictions)),
  "avg_predictions(by=['g', 'h'])" = quote(ask(avg_predictions, by = c("g", "h"))),
  "avg_predictions(at={'x': [2, 4]}, by='g')" =
    quote(ask(avg_predictions, newdata = set_to(x = c(2, 4)), by = c("x", "g"))),
  "avg_predictions(at={'x': [2, 4]}, scale='link')" =
    quote(ask(avg_predictions, newdata = set_to(x = c(2, 4)), by = "x", type = link)),
  "avg_predictions(at={'g': ['a', 'c']}, data=NEW)" =
    quote(ask(avg_predictions, newdata = rbind(transform(d[1:50, ], g = factor("a", levels(g))),
                                               transform(d[1:50, ], g = factor("c", levels(g)))),
              by = "g", wts = FALSE)),
  "avg_slopes(['x', 'z', 'g', 'b'])" = quote(ask(avg_slopes, variables = c("x", "z", "g", "b"))),
  "avg_slopes('x', by='g')" = quote(ask(avg_slopes, variables = "x", by = "g")),
  "avg_slopes('x', at={'x': [2, 4]})" =
    quote(ask(avg_slopes, variables = "x", newdata = set_to(x = c(2, 4)), by = "x")),
  "avg_slopes('z', scale='link', data=NEW)" =
    quote(ask(avg_slopes, variables = "z", newdata = d[1:50, ], wts = FALSE, type = link)),
  "avg_comparisons({'x': (2, 4)})" = quote(ask(avg_comparisons, variables = list(x = c(2, 4)))),
  "avg_comparisons({'z': 0.5}, by='h')" = quote(ask(avg_comparisons, variables = list(z = 0.5), by = "h")),
  "avg_comparisons('g', pairwise=True, adjust='holm')" =
    quote(ask(avg_comparisons, variables = list(g = "pairwise"))),
  "avg_comparisons('g', at={'x': [2, 3, 4]}, simultaneous=True)" =
    quote(ask(avg_comparisons, variables = "g", newdata = set_to(x = 2:4), by = "x")),
  "avg_comparisons('g', ratio=True)" = quote(ask(avg_comparisons, variables = "g", comparison = "lnratioavg")),
  "avg_comparisons({'x': (2, [3, 4])}, scale='link', exponentiate=True)" =
    quote(if (family(m)$link %in% c("log", "logit")) rbind(
      as.data.frame(ask(avg_comparisons, variables = list(x = c(2, 3)), type = link)),
      as.data.frame(ask(avg_comparisons, variables = list(x = c(2, 4)), type = link))))
)

model <- function(fitter, formula, family = NULL, weights = NULL, vcov = NULL, cluster = NULL,
                  exclude = NULL) {
  d$wt <<- if (is.null(weights)) 1 else d[[weights]]
  arguments <- list(as.formula(formula), data = quote(d), weights = quote(wt))
  if (!is.null(family)) arguments$family <- eval(parse(text = family))
  if (fitter == "gam") arguments$method <- "REML"
  m <<- do.call(fitter, arguments)
  link <<- if (fitter == "lm") "response" else "link"
  V <<- if (!is.null(cluster)) sandwich::vcovCL(m, d[[cluster]]) else
    if (!is.null(vcov)) sandwich::vcovHC(m, vcov) else stats::vcov(m)
  if (!is.null(exclude)) {  # which is to set the term's coefficients to zero, with no variance
    at <- startsWith(names(coef(m)), exclude)
    m$coefficients[at] <<- 0
    V[at, ] <<- 0
    V[, at] <<- 0
  }
  answers <- lapply(questions, function(question) {
    found <- as.data.frame(suppressWarnings(eval(question)))
    found[intersect(c("term", "contrast", "x", "g", "h", "estimate", "std.error"), names(found))]
  })
  given <- list(family = family, weights = weights, vcov = vcov, cluster = cluster)
  list(fitter = fitter, formula = formula, arguments = Filter(Negate(is.null), given),
       exclude = exclude, answers = Filter(nrow, answers))
}
models <- list(
  model("lm", "y ~ poly(x, 3) * g + z * h + b"),
  model("lm", "y ~ log(x) * g + I(z^2) + z + b + h + offset(t / 10)", weights = "w"),
  model("lm", "y ~ ns(x, 4) + x:g + z * h + b", vcov = "HC3"),
  model("lm", "y ~ bs(x, 5) + g * z + h + b", weights = "w", cluster = "school"),
  model("glm", "yes ~ ns(x, 3) * g + z * h + b", "binomial"),
  model("glm", "yes ~ poly(x, 3) + g * z + h + b", "binomial(link='probit')", cluster = "school"),
  model("glm", "share ~ ns(x, 3) + g * z + h + b", "binomial", weights = "trials"),
  model("glm", "count ~ ns(x, 3) + sqrt(x):g + z + h + b + offset(log(t))", "poisson", vcov = "HC3"),
  model("glm", "amount ~ poly(x, 3) + g * z + h + b", "Gamma", weights = "w"),
  model("gam", "y ~ s(x, by=g) + g + z * h + b", weights = "w"),
  model("gam", "y ~ s(x, by=g, bs='cr') + g + z * h + b"),
  model("gam", "yes ~ s(x, bs='cr') + g * z + h + b", "binomial"),
  model("gam", "count ~ te(x, z) + g + h + b + offset(log(t))", "poisson"),
  model("gam", "amount ~ s(log(x)) + g * z + h + b", "Gamma(link='log')"),
  model("gam", "share ~ s(x) + g + z + h + b + s(school, bs='re')", "binomial", weights = "trials",
        exclude = "s(school)")
)
file <- gzfile("tests/reference/margins.json.gz", "w")
writeLines(toJSON(list(data = d[names(d) != "wt"], models = models), digits = I(10),
                  auto_unbox = TRUE, dataframe = "columns", null = "null"), file)
close(file)
