"""Mixed models: `lmer` and `glmer`."""
