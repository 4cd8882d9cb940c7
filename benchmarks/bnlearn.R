# Rscript bnlearn.R TABLE.csv: tabu search on BIC. It prints JSON, as network_peers.py does.
rows <- read.csv(commandArgs(TRUE)[1], colClasses = "factor", check.names = FALSE, na.strings = character())
invisible(loadNamespace("bnlearn"))
seconds <- system.time(graph <- bnlearn::tabu(rows))[["user.self"]]
edges <- paste(sprintf('["%s", "%s"]', graph$arcs[, 1], graph$arcs[, 2]), collapse = ", ")
cat(sprintf('{"edges": [%s], "seconds": %f}\n', edges, seconds))
