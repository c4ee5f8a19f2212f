cordon_library(cordon_client LINK cordon_protocol cordon_boost_net Boost::url)

cordon_add_subfolders()
