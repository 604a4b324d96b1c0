"""Tutorial data and the headless demo: `flights` and `grocer` are published data, `ads` is synthetic."""
