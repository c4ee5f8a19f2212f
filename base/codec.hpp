// Binary messages between Cordon's processes on one machine.
//
// A message is its length and its value. A variant is its index and its alternative. A struct is its number of fields
// and then those fields, so a reader that knows more fields than the writer leaves the last ones at their defaults.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <string>
#include <variant>

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>

#include "base/error.hpp"

namespace cordon::codec {

using Length = std::uint32_t;

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Variant = requires { std::variant_size<T>::value; };
template <class T>
concept Map = requires { typename T::mapped_type; };
// Numbers, enums, times and arrays of them: any bytes are a value.
template <class T>
concept Raw = std::is_trivially_copyable_v<T> && (!std::is_aggregate_v<T> || std::ranges::range<T>);

[[noreturn]] inline void malformed() {
  throw Error(Code::internal, "a message between Cordon's processes is malformed");
}

template <class T>
void put(const T& value, std::string& out) {
  if constexpr (Optional<T>) {
    put(value.has_value(), out);
    if (value) put(*value, out);
  } else if constexpr (Variant<T>) {
    put(static_cast<std::uint8_t>(value.index()), out);
    std::visit([&](const auto& chosen) { put(chosen, out); }, value);
  } else if constexpr (Raw<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::ranges::range<T>) {
    put(static_cast<Length>(value.size()), out);
    if constexpr (std::same_as<T, std::string>) {
      out.append(value);
    } else if constexpr (Map<T>) {
      for (const auto& [key, mapped] : value) put(key, out), put(mapped, out);
    } else {
      for (const auto& element : value) put(element, out);
    }
  } else {
    put(static_cast<std::uint8_t>(boost::pfr::tuple_size_v<T>), out);
    boost::pfr::for_each_field(value, [&](const auto& field) { put(field, out); });
  }
}

inline std::string_view take_bytes(std::string_view& in, std::size_t count) {
  if (count > in.size()) malformed();
  const auto bytes = in.substr(0, count);
  in.remove_prefix(count);
  return bytes;
}

template <class T>
T take_raw(std::string_view& in) {
  T value;
  std::memcpy(static_cast<void*>(&value), take_bytes(in, sizeof value).data(), sizeof value);
  return value;
}

template <class T>
void take(T& value, std::string_view& in) {
  if constexpr (std::same_as<T, bool>) {
    value = take_raw<char>(in) != 0;
  } else if constexpr (Optional<T>) {
    take_raw<char>(in) != 0 ? take(value.emplace(), in) : value.reset();
  } else if constexpr (Variant<T>) {
    const auto index = take_raw<std::uint8_t>(in);
    if (index >= std::variant_size_v<T>) malformed();
    boost::mp11::mp_with_index<std::variant_size_v<T>>(index, [&](auto i) { take(value.template emplace<i>(), in); });
  } else if constexpr (Raw<T>) {
    value = take_raw<T>(in);
  } else if constexpr (std::same_as<T, std::string>) {
    value = take_bytes(in, take_raw<Length>(in));
  } else if constexpr (std::ranges::range<T>) {
    value.clear();
    // Each element takes at least a byte, so a false count soon runs out of them.
    for (auto left = take_raw<Length>(in); left > 0; --left) {
      if constexpr (Map<T>) {
        typename T::key_type key;
        take(key, in);
        take(value[key], in);
      } else {
        take(value.emplace_back(), in);
      }
    }
  } else {
    const std::size_t fields = take_raw<std::uint8_t>(in);
    if (fields > boost::pfr::tuple_size_v<T>) malformed();
    boost::pfr::for_each_field(value, [&](auto& field, std::size_t index) {
      if (index < fields) take(field, in);
    });
  }
}

// Appends one message to `out`.
template <class Message>
void encode(const Message& message, std::string& out) {
  const auto start = out.size();
  put(Length{}, out);
  put(message, out);
  const auto length = static_cast<Length>(out.size() - start - sizeof(Length));
  std::memcpy(out.data() + start, &length, sizeof length);
}

// Takes one message off the front of `in`, or nothing if it has not arrived whole. Throws if it is malformed.
template <class Message>
std::optional<Message> decode(std::string_view& in) {
  std::optional<Message> message;
  if (in.size() < sizeof(Length)) return message;
  auto rest = in;
  const auto length = take_raw<Length>(rest);
  if (rest.size() < length) return message;
  auto body = take_bytes(rest, length);
  take(message.emplace(), body);
  if (!body.empty()) malformed();
  in = rest;
  return message;
}

}  // namespace cordon::codec
