cordon_library(cordon_scheduler LINK cordon_base Boost::headers)
