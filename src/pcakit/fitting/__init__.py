"""From an input and its settings to a model. The estimator, the MATLAB functions and the command all come here."""
