// Several byte strings in one HTTP body. A frame is a line "KIND SIZE", then SIZE bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

inline constexpr std::string_view frames_media_type = "application/vnd.cordon.frames";

struct FrameHead {
  std::string_view kind;
  std::size_t size = 0;
};

struct Frame {
  std::string_view kind;
  std::string_view bytes;
};

void append_frame_head(std::string& out, std::string_view kind, std::size_t size);
void append_frame(std::string& out, std::string_view kind, std::string_view bytes);

// The readers take from the front of `in`, or give nothing if more must arrive. They throw for a malformed head.
std::optional<FrameHead> take_frame_head(std::string_view& in);
std::optional<Frame> take_frame(std::string_view& in);

}  // namespace cordon
