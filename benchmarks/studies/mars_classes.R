# earth's held-out log loss on the sets of class_sets.R: Rscript mars_classes.R FOLDER.
# As caret does, it fits a binomial GLM for each class, and scales their probabilities to sum to 1.
suppressPackageStartupMessages(library(earth))
folder <- commandArgs(TRUE)[1]
losses <- sapply(list.files(folder, "csv$", full.names = TRUE), function(file) {
  d <- read.csv(file, stringsAsFactors = TRUE)
  fold <- (ave(seq_along(d$y), d$y, FUN = seq_along) - 1) %% 4
  own <- unlist(lapply(0:3, function(held) {
    fit <- suppressWarnings(earth(y ~ ., d[fold != held, ], glm = list(family = binomial)))
    p <- predict(fit, d[fold == held, ], type = "response")
    p <- if (ncol(p) == 1) cbind(1 - p, p) else p / rowSums(p)
    p[cbind(seq_len(nrow(p)), as.integer(d$y[fold == held]))]
  }))
  -mean(log(pmax(own, 1e-15)))
})
writeLines(paste(sub(".csv$", "", basename(names(losses))), losses), file.path(folder, "earth.txt"))
