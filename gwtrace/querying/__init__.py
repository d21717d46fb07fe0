"""An auditor's own SQL, run over the views where it can do nothing but read them."""
