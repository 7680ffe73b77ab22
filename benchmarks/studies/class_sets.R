# Writes real data sets with a response of classes: Rscript class_sets.R FOLDER.
# Each is FOLDER/name.csv, with the response in y, at most 1,500 complete rows in a random order, and
# no class of under 8 rows.
folder <- commandArgs(TRUE)[1]
set <- function(package, name, response, drop = NULL) list(package = package, name = name, response = response, drop = drop)
sets <- list(
  set("mlbench", "Sonar", "Class"), set("mlbench", "Ionosphere", "Class", "V2"),
  set("mlbench", "PimaIndiansDiabetes", "diabetes"), set("mlbench", "BreastCancer", "Class", "Id"),
  set("mlbench", "HouseVotes84", "Class"), set("mlbench", "Glass", "Type"),
  set("mlbench", "Vehicle", "Class"), set("mlbench", "Vowel", "Class", "V1"),
  set("mlbench", "Satellite", "classes"), set("mlbench", "Zoo", "type"),
  set("mlbench", "Shuttle", "Class"), set("mlbench", "BostonHousing", "chas"),
  set("datasets", "iris", "Species"), set("datasets", "infert", "case", c("stratum", "pooled.stratum")),
  set("MASS", "birthwt", "low", "bwt"), set("MASS", "crabs", "sex", "index"),
  set("MASS", "cats", "Sex"), set("MASS", "Melanoma", "status", "time"),
  set("MASS", "survey", "Smoke"), set("MASS", "bacteria", "y", "ID"),
  set("MASS", "Aids2", "status", "death"), set("MASS", "quine", "Lrn"),
  set("ISLR", "Default", "default"), set("ISLR", "Smarket", "Direction", "Today"),
  set("ISLR", "Weekly", "Direction", "Today"), set("ISLR", "OJ", "Purchase"),
  set("ISLR", "Caravan", "Purchase"), set("ISLR", "College", "Private"),
  set("ISLR", "Carseats", "ShelveLoc"), set("ISLR", "Auto", "origin", "name"),
  set("ISLR", "Wage", "health_ins", c("region", "logwage")), set("ISLR", "Hitters", "Division"),
  set("kernlab", "spam", "type"), set("modeldata", "credit_data", "Status"),
  set("modeldata", "attrition", "Attrition"), set("modeldata", "mlc_churn", "churn", "state"),
  set("modeldata", "cells", "class", "case"), set("modeldata", "penguins", "species"),
  set("modeldata", "hpc_data", "class"), set("modeldata", "ad_data", "Class"),
  set("modeldata", "stackoverflow", "Remote"), set("modeldata", "lending_club", "Class", c("addr_state", "sub_grade")),
  set("modeldata", "scat", "Species", "Month"), set("faraway", "wcgs", "chd", c("typechd", "timechd")),
  set("rpart", "kyphosis", "Kyphosis")
)
for (each in sets) {
  found <- new.env()
  data(list = each$name, package = each$package, envir = found)
  d <- as.data.frame(found[[each$name]])
  d <- na.omit(d[setdiff(names(d), each$drop)])
  set.seed(1)
  d <- d[head(sample(nrow(d)), 1500), ]
  y <- paste0("c", as.integer(factor(d[[each$response]])))
  x <- d[names(d) != each$response]
  # A letter before each level keeps a factor of numbers a factor when it is read again.
  x[] <- lapply(x, function(v) if (is.factor(v) || is.character(v)) paste0("f", make.names(v)) else as.numeric(v))
  kept <- table(y)[y] >= 8
  for (name in names(Filter(is.character, x))) kept <- kept & table(x[[name]])[x[[name]]] >= 8
  x <- Filter(function(v) length(unique(v)) > 1, x[kept, ])
  names(x) <- paste0("x", seq_along(x), "_")
  write.csv(cbind(y = y[kept], x), file.path(folder, paste0(each$name, ".csv")), row.names = FALSE)
}
