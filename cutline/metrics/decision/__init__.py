"""Decision rules, the multiclass confusion matrix, and confidence intervals at a threshold."""
