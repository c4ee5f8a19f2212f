cordon_library(cordon_boost_net LINK Boost::headers Threads::Threads)
