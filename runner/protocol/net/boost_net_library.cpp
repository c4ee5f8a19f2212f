// Asio and Beast are compiled once, here, instead of in every file that uses them.
#include <utility>

#include <boost/asio/impl/src.hpp>
#include <boost/beast/src.hpp>
