# Runs published examples, and records each model that they fit: its call, its data and its answer.
# Rscript benchmarks/studies/outside_examples.R FOLDER SOURCE
# SOURCE is a package, whose help pages are run, or a script. outside_examples.py replays the records.
arguments <- commandArgs(TRUE)
folder <- arguments[1]
origin <- arguments[2]
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
pdf(NULL)
MOST_ROWS <- 20000
SECONDS <- 12

QUESTIONS <- c("predictions", "slopes", "comparisons")
FITTERS <- list(
  mgcv = c("gam", "bam"), gam = "gam", earth = "earth", qgam = "qgam", scam = "scam", gamlss = "gamlss",
  marginaleffects = c(QUESTIONS, paste0("avg_", QUESTIONS))
)
text_of <- function(x) paste(trimws(deparse(x, 500)), collapse = " ")

plain <- function(x) {
  if (is.factor(x)) return(list(codes = as.integer(x), levels = levels(x), ordered = is.ordered(x)))
  if (inherits(x, "formula") || is.language(x) || is.function(x)) return(list(code = text_of(x)))
  if (is.list(x)) return(list(names = names(x), items = unname(lapply(x, plain))))
  list(values = as.vector(unclass(x)), dim = dim(x))
}

# A call's formula as text, the variables that it reaches, and its other arguments.
described <- function(name, call, where, rows) {
  given <- as.list(call)[-1]
  first <- intersect(c("formula", "form", "x"), c(names(given)))[1]
  formula <- eval(given[[if (is.na(first)) 1 else first]], where)
  stopifnot(inherits(formula, "formula") || inherits(formula[[1]], "formula"))
  given[[if (is.na(first)) 1 else first]] <- NULL
  data <- eval(given$data, where)
  given$data <- NULL
  written <- if (is.list(formula)) formula else list(formula)
  wanted <- unique(unlist(lapply(c(written, given[grep("formula", names(given))]), all.vars)))
  if ("." %in% wanted) wanted <- union(names(data), wanted)
  found <- lapply(setNames(nm = setdiff(wanted, ".")), function(variable)
    if (variable %in% names(data)) data[[variable]] else get0(variable, environment(written[[1]])))
  found <- Filter(function(x) !is.null(x) && !is.function(x), found)
  n <- max(vapply(found, NROW, 1))
  stopifnot(n <= MOST_ROWS)
  is_column <- vapply(found, function(x) NROW(x) == n && !is.list(x), NA)
  others <- lapply(given, function(x) tryCatch(plain(eval(x, data, where)), error = function(e) plain(x)))
  if (!is.null(given$family)) {
    family <- given$family
    if (is.call(family)) for (at in seq_along(family)[-1]) {
      value <- tryCatch(eval(family[[at]], where), error = function(e) NULL)
      if (is.numeric(value)) family[[at]] <- as.vector(value)
    }
    others$family <- list(values = if (is.character(family)) family else text_of(family))
  }
  list(
    fitter = name, formula = vapply(written, text_of, ""), call = text_of(call), arguments = others,
    data = lapply(found[is_column], plain), env = lapply(found[!is_column], plain)
  )
}

answer_of <- function(fit) {
  if (!is.null(fit$glm.list)) return(list(glm_deviance = fit$glm.list[[1]]$deviance))
  if (inherits(fit, "earth")) return(list(gcv = fit$gcv))
  if (inherits(fit, "gamlss")) return(list(deviance = deviance(fit), edf = fit$df.fit))
  band <- if (inherits(fit, "loess")) predict(fit, se = TRUE) else predict(fit, se.fit = TRUE)
  answer <- list(link = unname(as.matrix(band$fit)), se = unname(as.matrix(band$se.fit)))
  if (inherits(fit, "scam")) answer$method <- "GCV"
  if (inherits(fit, "gam") && !inherits(fit, "qgam")) answer$method <- fit$method
  answer
}

count <- 0
seen <- character()
recording <- function(name, real, topic) {
  force(real)
  force(name)
  function(...) {
    where <- parent.frame()
    call <- if (name == "earth") sys.call() else match.call(real, sys.call())
    # A simulation repeats one call many times, and its data may be drawn within the call.
    key <- paste(topic, text_of(call))
    if (name %in% FITTERS$marginaleffects) key <- paste(key, text_of(formula(eval(call$model, where))))
    is_new <- !key %in% seen && !grepl("rnorm", key)
    seen <<- c(seen, key)
    running <- call
    running[[1]] <- if (name == "gamlss") quote(gamlss::gamlss) else real
    fit <- eval(running, where)
    if (is.list(fit) && !is.data.frame(fit) && !is.null(fit$call)) fit$call <- call
    if (is_new) try(silent = TRUE, {
      if (name %in% FITTERS$marginaleffects) {
        model <- eval(call$model, where)
        stopifnot(class(model)[1] %in% c("lm", "glm", "multinom"))
        record <- described(class(model)[1], model$call, where)
        asked <- lapply(as.list(call)[-(1:2)], function(x) tryCatch(plain(eval(x, where)), error = function(e) plain(x)))
        rows <- as.data.frame(marginaleffects::components(fit, "newdata"))
        if (!is.null(rows$rowid)) rows <- rows[rows$rowid > 0, , drop = FALSE] # the others are padding
        rows <- lapply(rows[intersect(names(rows), names(record$data))], plain)
        record$question <- list(name = name, arguments = asked, rows = rows)
        record$call <- text_of(call)
        record$answer <- list(estimate = fit$estimate, se = fit$std.error)
      } else {
        record <- described(name, call, where)
        record$answer <- answer_of(fit)
      }
      count <<- count + 1
      record$source <- paste0(basename(origin), ": ", topic)
      path <- file.path(folder, sprintf("%s_%03d.json", basename(origin), count))
      jsonlite::write_json(record, path, digits = NA, na = "null", null = "null")
    })
    fit
  }
}

# marginaleffects wraps a page's examples in `if (interactive()) withAutoprint({ ... })`.
statements <- function(script) unlist(lapply(parse(script), function(each) {
  is_wrapped <- is.call(each) && identical(each[[1]], quote(`if`)) && startsWith(text_of(each[[3]]), "withAutoprint(")
  if (is_wrapped) as.list(each[[3]][[2]])[-1] else list(each)
}))

run <- function(script, topic, fitters) {
  where <- new.env(parent = globalenv())
  for (name in names(fitters)) assign(name, recording(name, fitters[[name]], topic), where)
  set.seed(1)
  for (statement in statements(script)) {
    setTimeLimit(cpu = SECONDS, transient = TRUE)
    try(suppressWarnings(suppressMessages(capture.output(eval(statement, where)))), silent = TRUE)
    setTimeLimit()
  }
}

if (file.exists(origin)) {
  suppressMessages(library(gam))
  run(origin, "", list(lm = lm, glm = glm, loess = loess, gam = gam::gam, earth = earth::earth))
} else {
  suppressMessages(library(origin, character.only = TRUE))
  fitters <- mget(FITTERS[[origin]], asNamespace(origin))
  pages <- tools::Rd_db(origin)
  for (topic in names(pages)) {
    tools::Rd2ex(pages[[topic]], script <- tempfile(), commentDontrun = TRUE)
    calls <- paste0("\\b(", paste(names(fitters), collapse = "|"), ")\\(")
    if (file.exists(script) && any(grepl(calls, readLines(script)))) run(script, sub(".Rd$", "", topic), fitters)
  }
}
