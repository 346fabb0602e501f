"""Model-written, model-labelled training claims. README.md is their data card."""
