"""Classification: a nominal target, stratified folds, the majority baseline and accuracy."""
