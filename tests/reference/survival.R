# Values for tests/families/test_cox_against_r.py. Run from the repository's root.
# lung is from Loprinzi et al. (1994) and rats from Mantel, Bohidar and Ciminera (1977), as
# distributed in the R package survival.
library(survival)
library(mgcv)

set.seed(1)
n <- 600
sim <- data.frame(x = runif(n), z = runif(n), u = runif(n), g = factor(sample(letters[1:3], n, TRUE)),
                  w = sample(1:4, n, TRUE) / 2, o = rnorm(n, 0, 0.3), id = rep(1:150, 4))
sim[1:3] <- round(sim[1:3], 4)
sim$o <- round(sim$o, 3)
event <- (rexp(n) / exp(sin(2 * pi * sim$x) + sim$z + sim$o))^(as.integer(sim$g) / 2)
censoring <- rexp(n, 0.3)
sim$time <- signif(pmin(event, censoring), 6)
sim$status <- as.integer(event <= censoring)
sim$stratum <- as.integer(sim$g)
lung <- na.omit(lung[c("time", "status", "age", "sex", "ph.ecog", "wt.loss")])
rats$litter <- factor(rats$litter)
frames <- list(sim = sim, lung = lung, rats = rats,
               rossi = read.csv("nlreg/datasets/rossi.csv.gz", stringsAsFactors = TRUE))

linear <- function(data, formula, times, weights = NULL, cluster = NULL) {
  d <- frames[[data]]
  call <- quote(coxph(as.formula(formula), d, ties = "breslow", robust = FALSE, model = TRUE,
                      control = coxph.control(eps = 1e-11, toler.chol = 1e-13, timefix = FALSE)))
  if (!is.null(weights)) call$weights <- as.name(weights)
  fit <- eval(call)
  new <- d[c(2, 4, 6), ]
  curves <- lapply(1:3, function(i) {
    summary(survfit(fit, new[i, ], conf.type = "log-log", ctype = 1), times = times, extend = TRUE)
  })
  part <- function(name) t(sapply(curves, `[[`, name))
  call$robust <- TRUE
  robust <- eval(call)
  if (!is.null(cluster)) call$cluster <- as.name(cluster)
  # Each term's fitted effect as one column, whose proportionality is tested.
  effects <- predict(fit, type = "terms")
  colnames(effects) <- paste0("effect", seq_len(ncol(effects)))
  others <- regmatches(formula, gregexpr("(strata|offset)\\(.\\w*\\)", formula))[[1]]
  plain <- call
  plain[[2]] <- reformulate(c(colnames(effects), others), as.formula(formula)[[2]])
  plain[[3]] <- cbind(d, effects)
  plain$cluster <- NULL
  plain$robust <- FALSE
  tests <- drop1(fit, test = "Chisq")
  list(data = data, formula = formula, weights = weights, cluster = cluster, times = times,
       coef = coef(fit), vcov = unname(vcov(fit)), robust = unname(vcov(robust)),
       clustered = unname(vcov(eval(call))), loglik = fit$loglik, aic = AIC(fit), bic = BIC(fit),
       concordance = unname(fit$concordance["concordance"]),
       martingale = unname(resid(fit)), deviance = unname(resid(fit, "deviance")),
       survival = part("surv"), se = part("std.err"), lower = part("lower"), upper = part("upper"),
       terms = rownames(tests)[-1], ratio_tests = tests$LRT[-1],
       proportional = head(cox.zph(eval(plain))$table[, "p"], -1))
}

smooth <- function(data, formula, status, times) {
  d <- frames[[data]]
  d$.event <- eval(str2lang(status), d)
  fit <- gam(as.formula(formula), data = d, family = cox.ph, weights = .event)
  link <- predict(fit, se.fit = TRUE)
  new <- d[c(2, 4, 6), ]
  new[[all.vars(as.formula(formula))[1]]] <- times
  curve <- predict(fit, new, type = "response", se.fit = TRUE)
  list(data = data, formula = formula, status = status, times = times, edf = sum(fit$edf),
       link = as.vector(link$fit), link_se = as.vector(link$se.fit),
       fitted = as.vector(predict(fit, d, type = "response")),
       survival = as.vector(curve$fit), se = as.vector(curve$se.fit), aic = AIC(fit),
       p_values = unname(summary(fit)$s.pv))
}

values <- list(
  frames = frames[c("sim", "lung", "rats")],
  linear = list(
    linear("rossi", "Surv(week, arrest) ~ fin + age + race + wexp + mar + paro + prio", c(10, 30, 52)),
    linear("lung", "Surv(time, status) ~ age + factor(ph.ecog) + wt.loss + strata(sex)", c(100, 365, 700)),
    linear("rats", "Surv(time, status) ~ rx + sex", c(60, 80, 100), cluster = "litter"),
    linear("sim", "Surv(time, status) ~ poly(x, 3) + z + strata(g)", c(0.1, 0.5, 1), "w", "id"),
    linear("sim", "Surv(time, status) ~ x + z + g + offset(o)", c(0.1, 0.5, 1))
  ),
  smooth = list(
    smooth("rossi", "week ~ s(age, bs='cr') + s(prio, bs='cr') + fin", "arrest", c(10, 30, 52)),
    smooth("lung", "time ~ s(age) + s(wt.loss) + sex", "status - 1", c(100, 365, 700)),
    smooth("rats", "time ~ rx + sex + s(litter, bs='re')", "status", c(60, 80, 100)),
    smooth("sim", "cbind(time, stratum) ~ s(x) + s(z) + s(u)", "status", c(0.1, 0.5, 1)),
    smooth("sim", "time ~ te(x, z) + g", "status", c(0.1, 0.5, 1))
  )
)
file <- gzfile("tests/reference/survival.json.gz", "w")
writeLines(jsonlite::toJSON(values, digits = I(10), auto_unbox = TRUE, dataframe = "columns",
                            na = "null", null = "null"), file)
close(file)
