"""Tutorial data and the headless demo: `flights` is real, `ads` is synthetic."""
