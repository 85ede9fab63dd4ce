"""What `simstudy.NAME` does, one job to a file. Only this package joins the stages."""
