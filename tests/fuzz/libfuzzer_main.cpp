// `fuzzer FOLDER` makes a folder of seeds there for each target. `fuzzer FOLDER/TARGET [-OPTION...]` fuzzes that one,
// and `fuzzer FOLDER/TARGET/FILE` repeats one input.

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "base/fd.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

const cordon::test::FuzzTarget* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (*argc < 2) std::exit(EXIT_FAILURE);
  const std::filesystem::path place((*argv)[1]);
  for (const auto& target : cordon::test::fuzz_targets()) {
    if (place.filename() == target.name || place.parent_path().filename() == target.name) chosen = &target;
  }
  if (chosen != nullptr) return 0;
  for (const auto& target : cordon::test::fuzz_targets()) {
    std::filesystem::create_directories(place / target.name);
    for (std::size_t i = 0; i < target.seeds.size(); ++i) {
      cordon::write_file(place / target.name / ("seed-" + std::to_string(i)), target.seeds[i]);
    }
  }
  std::exit(EXIT_SUCCESS);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::ignore = chosen->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
