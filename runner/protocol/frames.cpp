#include "runner/protocol/frames.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace cordon {

void append_frame_head(std::string& out, std::string_view kind, std::size_t size) {
  out.append(kind).append(" ").append(std::to_string(size)).append("\n");
}

void append_frame(std::string& out, std::string_view kind, std::string_view bytes) {
  append_frame_head(out, kind, bytes.size());
  out += bytes;
}

std::optional<FrameHead> take_frame_head(std::string_view& in) {
  constexpr std::size_t longest_head = 64;
  const auto line = in.substr(0, in.substr(0, longest_head).find('\n'));
  if (line.size() == in.size() && in.size() < longest_head) return std::nullopt;
  const auto space = line.find(' ');
  if (line.size() >= longest_head || space == std::string_view::npos || line.substr(space).starts_with(" -")) {
    throw error(Code::invalid, "a frame starts with {}, not with a line \"KIND SIZE\"", quoted(line));
  }
  const FrameHead head{line.substr(0, space), static_cast<std::size_t>(parse_integer(line.substr(space + 1)))};
  in.remove_prefix(line.size() + 1);
  return head;
}

std::optional<Frame> take_frame(std::string_view& in) {
  auto rest = in;
  const auto head = take_frame_head(rest);
  if (!head || rest.size() < head->size) return std::nullopt;
  in = rest.substr(head->size);
  return Frame{head->kind, rest.substr(0, head->size)};
}

}  // namespace cordon
