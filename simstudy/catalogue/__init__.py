"""The catalogue lists what ships with simstudy: models, their estimators, and examples."""
