cordon_library(cordon_api LINK cordon_supervisor Boost::url)
