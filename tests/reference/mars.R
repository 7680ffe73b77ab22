# Writes mars.json.gz: earth's fits. Run from the project's root.
suppressMessages({library(earth); library(jsonlite)})

describe <- function(fit, data, arguments) {
  importance <- evimp(fit, trim = FALSE)
  glm <- fit$glm.list[[1]]
  list(
    data = as.list(data), arguments = arguments,
    dirs = unname(fit$dirs), cuts = unname(fit$cuts),
    subsets = lapply(seq_len(nrow(fit$prune.terms)), \(k) I(fit$prune.terms[k, 1:k])),
    rss = fit$rss.per.subset, gcv = fit$gcv.per.subset, selected = fit$selected.terms,
    importance = as.list(setNames(importance[, "gcv"], sub("-unused", "", rownames(importance)))),
    coefficients = as.list(if (is.null(glm)) fit$coefficients[, 1] else fit$glm.coefficients[, 1]),
    fitted = as.vector(predict(fit, type = "response")),
    deviance = if (is.null(glm)) fit$rss else glm$deviance
  )
}

case <- function(data, ..., family = NULL) {
  fit <- earth(y ~ ., data, ..., glm = if (!is.null(family)) list(family = family))
  describe(fit, data, c(list(...), family = family))
}

set.seed(1)
n <- 150
x <- data.frame(a = round(runif(n), 5), b = round(runif(n), 5), c = round(rnorm(n), 5),
                d = rbinom(n, 1, 0.4))
signal <- with(x, 4 * abs(a - 0.5) + 3 * pmax(b - 0.4, 0) + d - 2)
product <- with(x, 12 * pmax(a - 0.5, 0) * pmax(0.7 - b, 0) + 0.5 * abs(c))
noise <- round(rnorm(n, sd = 0.2), 5)
trees <- with(trees, data.frame(y = Volume, Girth, Height))

cases <- list(
  trees = case(trees, degree = 1),
  additive = case(cbind(y = signal + noise, x), nk = 7),
  long = case(cbind(y = signal + product + noise, x), degree = 2, nk = 41, thresh = 0),
  spans = case(cbind(y = signal + noise, x), nk = 7, minspan = 9, endspan = 20),
  capped = case(cbind(y = signal + noise, x), nk = 7, nprune = 4, penalty = 4),
  linear = case(cbind(y = signal + noise, x), nk = 7, linpreds = "b"),
  binomial = case(cbind(y = rbinom(n, 1, plogis(2 * signal)), x), nk = 7, family = "binomial"),
  poisson = case(cbind(y = rpois(n, exp(1 + signal)), x), nk = 7, family = "poisson")
)
file <- gzfile("tests/reference/mars.json.gz", "w")
writeLines(toJSON(cases, digits = NA, auto_unbox = TRUE), file)
close(file)
