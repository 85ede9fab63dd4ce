# Writes the files in this folder: Rscript write.R
frame <- data.frame(
  x = c(1.5, NA, -Inf),
  count = c(3L, 4L, NA),
  size = factor(c(100, 50, 100)),
  method = c("ridge", "Cram\u00e9r", "ridge"),
  ok = c(TRUE, FALSE, NA)
)
saveRDS(frame, "frame.rds")
saveRDS(structure(frame, class = c("tbl_df", "tbl", "data.frame")), "tibble.rds")
write.table(frame, "table.txt")
saveRDS(cbind(a = 1:2, b = 3:4), "matrix.rds")
saveRDS(c(0.5, 2), "vector.rds")
