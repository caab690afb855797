"""Sound files. libsndfile decodes them, once a walk over their structure has found them whole."""
