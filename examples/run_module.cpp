// Run a module from `netc compile`, for a CPU or for CUDA, with nothing but TVM's runtime.
//
//   run_module model.so < inputs > outputs
//
// Both streams are raw float32, one blob after another. docs/modules.md has the command that builds this.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/json.h>
#include <tvm/ffi/extra/module.h>

#include <filesystem>
#include <fstream>
#include <iostream>

namespace ffi = tvm::ffi;
using ffi::json::Array, ffi::json::Object;

ffi::Function runtime(const std::string& name) { return ffi::Function::GetGlobalRequired("runtime.TVMTensor" + name); }

std::string read(std::istream& stream, size_t size) {
  std::string bytes(size, 0);
  if (!stream.read(bytes.data(), size)) throw std::runtime_error("the module or the input is too short");
  return bytes;
}

void run(const char* path) {
  // The file's last 40 characters tell where its index is.
  std::ifstream file(path, std::ios::binary);
  size_t start = 0, length = 0;
  file.seekg(-40, std::ios::end) >> start >> length;
  file.clear();
  auto index = ffi::json::Parse(read(file.seekg(start), length)).cast<Object>();
  auto layout = index["layout"].cast<Object>();
  DLDevice device{index["gpu"] == nullptr ? kDLCPU : kDLCUDA, 0};

  // Region 0 is the arena. The others hold the weights, the inputs and the outputs.
  std::vector<ffi::Tensor> regions(layout["regions"].cast<size_t>());
  auto allocate = [&](ffi::Any number, ffi::Shape shape) {
    auto tensor = runtime("AllocWithScope")(shape, DLDataType{kDLFloat, 32, 1}, device, nullptr);
    return regions[number.cast<size_t>()] = tensor.cast<ffi::Tensor>();
  };
  auto fill = [](ffi::Tensor tensor, std::istream& stream) {
    std::string bytes = read(stream, 4 * tensor.numel());
    runtime("CopyFromBytes")(tensor, static_cast<void*>(bytes.data()), bytes.size());
  };
  auto ports = [&](const char* kind) {
    std::vector<ffi::Tensor> tensors;
    for (auto [name, port] : layout[kind].cast<ffi::Map<ffi::String, Array>>())
      tensors.push_back(allocate(port[0], port[1].cast<ffi::Shape>()));
    return tensors;
  };
  float* arena = static_cast<float*>(allocate(0, {layout["arena"].cast<int64_t>()}).data_ptr());
  for (auto place : index["places"].cast<ffi::Array<ffi::Array<int64_t>>>())
    fill(allocate(place[0], {place[2]}), file.seekg(place[1]));
  auto inputs = ports("inputs"), outputs = ports("outputs");

  // Every address, the table's own too, counts floats from the arena.
  auto address = [&](void* pointer) { return (intptr_t(pointer) - intptr_t(arena)) / 4; };
  std::vector<int64_t> table;
  for (auto& region : regions) table.push_back(address(region.data_ptr()));
  // Given a bare name, dlopen would search the system's folders and not this one.
  auto module = ffi::Module::LoadFromFile(std::filesystem::absolute(path).string());
  auto call = [&, entry = *module->GetFunction("run")](ffi::Any first, ffi::Any last) {
    entry(static_cast<void*>(arena), address(table.data()), first, last);
  };
  call(0, layout["setup"]);

  // A server would repeat what follows.
  for (auto& input : inputs) fill(input, std::cin);
  call(layout["setup"], layout["calls"]);
  for (auto& output : outputs) {
    std::string bytes(4 * output.numel(), 0);
    runtime("CopyToBytes")(output, static_cast<void*>(bytes.data()), bytes.size());
    std::cout << bytes;
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "usage: run_module MODEL.so < inputs > outputs\n", 2;
  try {
    run(argv[1]);
  } catch (const std::exception& error) {
    return std::cerr << argv[1] << ": " << error.what() << "\n", 1;
  }
}
