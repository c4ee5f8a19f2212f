#include "sandbox/protocol/wire.hpp"

#include "base/codec.hpp"

namespace cordon::wire {

void encode(const Order& order, std::string& out) { codec::encode(order, out); }
void encode(const Report& report, std::string& out) { codec::encode(report, out); }
std::optional<Order> decode_order(std::string_view& in) { return codec::decode<Order>(in); }
std::optional<Report> decode_report(std::string_view& in) { return codec::decode<Report>(in); }

}  // namespace cordon::wire
