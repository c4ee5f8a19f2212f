find_library(CSV_LIBRARY libcsv.a REQUIRED)
cordon_library(cordon_batch LINK cordon_client ${CSV_LIBRARY} Threads::Threads)
