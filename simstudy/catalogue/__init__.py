"""What ships with simstudy: the estimators of each model, the examples, and their listing."""
