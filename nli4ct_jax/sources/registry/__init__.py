"""ClinicalTrials.gov records: fetched, and rendered in the shape of NLI4CT's trials."""
