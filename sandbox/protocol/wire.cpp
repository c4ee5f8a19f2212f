// A message is its length, the index of its type, and its fields in order. Both ends are one build on one machine.
#include "sandbox/protocol/wire.hpp"

#include <cstring>
#include <ranges>
#include <type_traits>

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>

#include "base/error.hpp"

namespace cordon::wire {
namespace {

using Length = std::uint32_t;

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Variant = requires { std::variant_size<T>::value; };
// Its bytes are its value, and any bytes are a value.
template <class T>
concept Plain = std::has_unique_object_representations_v<T> && !std::same_as<T, bool>;

[[noreturn]] void malformed() { throw error(Code::internal, "a message between supervisor and worker is malformed"); }

template <class T>
void put(const T& value, std::string& out) {
  if constexpr (std::same_as<T, bool>) {
    out.push_back(static_cast<char>(value));
  } else if constexpr (Optional<T>) {
    put(value.has_value(), out);
    if (value) put(*value, out);
  } else if constexpr (Variant<T>) {
    put(static_cast<std::uint8_t>(value.index()), out);
    std::visit([&](const auto& chosen) { put(chosen, out); }, value);
  } else if constexpr (Plain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::same_as<T, std::string>) {
    put(static_cast<Length>(value.size()), out);
    out.append(value);
  } else if constexpr (std::ranges::range<T>) {
    put(static_cast<Length>(value.size()), out);
    for (const auto& element : value) put(element, out);
  } else {
    boost::pfr::for_each_field(value, [&](const auto& field) { put(field, out); });
  }
}

std::string_view take_bytes(std::string_view& in, std::size_t count) {
  if (count > in.size()) malformed();
  const auto bytes = in.substr(0, count);
  in.remove_prefix(count);
  return bytes;
}

template <class T>
T take_plain(std::string_view& in) {
  T value;
  std::memcpy(static_cast<void*>(&value), take_bytes(in, sizeof value).data(), sizeof value);
  return value;
}

template <class T>
void take(T& value, std::string_view& in) {
  if constexpr (std::same_as<T, bool>) {
    value = take_plain<char>(in) != 0;
  } else if constexpr (Optional<T>) {
    if (take_plain<char>(in) != 0) take(value.emplace(), in);
  } else if constexpr (Variant<T>) {
    const auto index = take_plain<std::uint8_t>(in);
    if (index >= std::variant_size_v<T>) malformed();
    boost::mp11::mp_with_index<std::variant_size_v<T>>(index, [&](auto i) { take(value.template emplace<i>(), in); });
  } else if constexpr (Plain<T>) {
    value = take_plain<T>(in);
  } else if constexpr (std::same_as<T, std::string>) {
    value = take_bytes(in, take_plain<Length>(in));
  } else if constexpr (std::ranges::range<T>) {
    const auto count = take_plain<Length>(in);
    if (count > in.size()) malformed();
    value.resize(count);
    for (auto& element : value) take(element, in);
  } else {
    boost::pfr::for_each_field(value, [&](auto& field) { take(field, in); });
  }
}

template <class Message>
void put_message(const Message& message, std::string& out) {
  const auto start = out.size();
  put(Length{}, out);
  put(message, out);
  const auto length = static_cast<Length>(out.size() - start - sizeof(Length));
  std::memcpy(out.data() + start, &length, sizeof length);
}

template <class Message>
std::optional<Message> take_message(std::string_view& in) {
  std::optional<Message> message;
  if (in.size() < sizeof(Length)) return message;
  auto rest = in;
  const auto length = take_plain<Length>(rest);
  if (rest.size() < length) return message;
  auto body = take_bytes(rest, length);
  take(message.emplace(), body);
  if (!body.empty()) malformed();
  in = rest;
  return message;
}

}  // namespace

void encode(const Order& order, std::string& out) { put_message(order, out); }
void encode(const Report& report, std::string& out) { put_message(report, out); }
std::optional<Order> decode_order(std::string_view& in) { return take_message<Order>(in); }
std::optional<Report> decode_report(std::string_view& in) { return take_message<Report>(in); }

}  // namespace cordon::wire
