"""Feature search on four real tasks, against hand-written features and Featuretools."""
