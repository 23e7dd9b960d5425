//===- LoaderTest.cpp - Loading whole and damaged artifacts ---------------===//

#include "Support.h"

#include <fstream>
#include <random>
#include <unistd.h>

using namespace tilefuse::test;

/// A plan that uses every table of the schema.
static ArtifactBuilder makeFullPlan() {
  ArtifactBuilder builder = makeTwoStepSum();
  builder.addRequirement(0, "n is not negative");
  builder
      .launchAdd(builder.addConstant({1, 2}), input(1), output(0),
                 builder.constant(2))
      .guards = {0};
  return builder;
}

static testing::AssertionResult
isRefused(const std::string &bytes, std::string_view text,
          tilefuse_status status = TILEFUSE_INVALID_ARTIFACT) {
  Loaded loaded(bytes);
  if (loaded.artifact)
    return testing::AssertionFailure() << "it loads";
  return failsWith(loaded.loadStatus, status, text);
}

static Header readHeader(const std::string &bytes) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header;
}

static std::string withHeader(void (*edit)(Header &)) {
  std::string bytes = makeFullPlan().pack();
  Header header = readHeader(bytes);
  edit(header);
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

/// Moves the plan's expressions to its end, `shift` bytes past a multiple of 8.
static std::string withMovedExprs(size_t shift) {
  ArtifactBuilder builder = makeVectorSum();
  std::string plan = packPlan(builder.plan);
  const auto *root = flatbuffers::GetRoot<flatbuffers::Table>(plan.data());
  size_t field =
      reinterpret_cast<const char *>(root->GetAddressOf(Plan::VT_EXPRS)) -
      plan.data();
  constexpr size_t lengthBytes = sizeof(flatbuffers::uoffset_t);
  std::string exprs(
      reinterpret_cast<const char *>(GetPlan(plan.data())->exprs()),
      lengthBytes + builder.plan.exprs.size() * sizeof(Expr));
  plan.resize(plan.size() / 8 * 8 + 16 + shift - lengthBytes);
  flatbuffers::WriteScalar<flatbuffers::uoffset_t>(&plan[field],
                                                   plan.size() - field);
  return packSections(plan + exprs, "");
}

TEST(Loader, RefusesMisalignedElements) {
  EXPECT_TRUE(Loaded(withMovedExprs(0)).artifact);
  EXPECT_TRUE(isRefused(withMovedExprs(4), "not a valid FlatBuffer"));
}

TEST(Loader, DescribesInputsAndOutputs) {
  ArtifactBuilder builder;
  uint32_t rows = builder.symbol("rows"), three = builder.constant(3);
  builder.addInput("x", ElementType::BF16, {rows, three});
  builder.addOutput("y", ElementType::Bool,
                    {builder.binary(ExprKind::Mul, rows, three)});
  builder.addProgram();
  Loaded loaded(builder);
  ASSERT_TRUE(isOk(loaded.loadStatus));
  EXPECT_EQ(tilefuse_artifact_input_count(loaded.artifact), 1u);
  EXPECT_EQ(tilefuse_artifact_output_count(loaded.artifact), 1u);

  const tilefuse_tensor_info *info = nullptr;
  ASSERT_TRUE(isOk(tilefuse_artifact_get_input(loaded.artifact, 0, &info)));
  EXPECT_STREQ(info->name, "x");
  EXPECT_EQ(info->type, TILEFUSE_BF16);
  ASSERT_EQ(info->rank, 2u);
  EXPECT_EQ(info->shape[0], -1);
  EXPECT_STREQ(info->dim_names[0], "rows");
  EXPECT_EQ(info->shape[1], 3);
  EXPECT_EQ(info->dim_names[1], nullptr);

  ASSERT_TRUE(isOk(tilefuse_artifact_get_output(loaded.artifact, 0, &info)));
  EXPECT_EQ(info->type, TILEFUSE_BOOL);
  EXPECT_EQ(info->shape[0], -1);
  EXPECT_EQ(info->dim_names[0], nullptr);
  EXPECT_TRUE(failsWith(tilefuse_artifact_get_output(loaded.artifact, 1, &info),
                        TILEFUSE_INVALID_ARGUMENT, "there is no output 1"));
}

TEST(Loader, NamesTheFileThatItCannotUse) {
  std::string path =
      testing::TempDir() + "tilefuse-" + std::to_string(getpid()) + ".tfx";
  tilefuse_artifact *artifact = nullptr;
  auto load = [&](const std::string &name) {
    return tilefuse_artifact_load_file(name.c_str(), &artifact);
  };
  EXPECT_TRUE(
      failsWith(load(path), TILEFUSE_IO_ERROR, path + ": No such file"));
  EXPECT_TRUE(failsWith(load(testing::TempDir()), TILEFUSE_IO_ERROR,
                        "not a regular file"));
  std::ofstream(path).close();
  EXPECT_TRUE(failsWith(load(path), TILEFUSE_INVALID_ARTIFACT,
                        path + ": not a tilefuse artifact"));
  unlink(path.c_str());
}

TEST(Loader, RefusesEveryTruncation) {
  std::string bytes = makeFullPlan().pack();
  ASSERT_TRUE(isOk(Loaded(bytes).loadStatus));
  for (size_t size = 0; size < bytes.size(); ++size)
    ASSERT_TRUE(isRefused(bytes.substr(0, size), "")) << size;
  EXPECT_TRUE(isRefused(bytes + "x", "but its header says"));
}

TEST(Loader, RefusesADamagedByteAnywhere) {
  std::string bytes = makeFullPlan().pack();
  Header header = readHeader(bytes);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bool isPadding =
        i >= sizeof(Header) + header.planSize && i < header.weightsOffset;
    if (isPadding)
      continue;
    std::string damaged = bytes;
    damaged[i] ^= static_cast<char>(1 << i % 8);
    // The weights are checked when they are first read.
    tilefuse_status status = Loaded(damaged).create();
    ASSERT_TRUE(status == TILEFUSE_INVALID_ARTIFACT ||
                status == TILEFUSE_UNSUPPORTED)
        << "byte " << i << " gives status " << status;
  }
}

TEST(Loader, SaysWhenAFileIsTooNew) {
  EXPECT_TRUE(isRefused(withHeader([](Header &h) { h.version = 2; }),
                        "format version 2, but this runtime reads up to "
                        "version 1",
                        TILEFUSE_UNSUPPORTED));
}

TEST(Loader, RefusesSectionSizesThatWrapAround) {
  EXPECT_TRUE(isRefused(withHeader([](Header &h) { h.planSize = -8; }),
                        "impossible section sizes"));
  EXPECT_TRUE(isRefused(withHeader([](Header &h) {
                          h.weightsOffset += uint64_t(1) << 63;
                          h.weightsSize += uint64_t(1) << 63;
                        }),
                        "impossible section sizes"));
}

TEST(Loader, SurvivesADamagedPlanUnderARightChecksum) {
  ArtifactBuilder builder = makeFullPlan();
  // Short PTX leaves most of the bytes to the plan's structure.
  builder.program().ptx = "x";
  std::string bytes = builder.pack();
  std::string plan = bytes.substr(sizeof(Header), readHeader(bytes).planSize);
  std::mt19937 random(1);
  int refusals = 0, trials = 20000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = plan;
    for (int i = 0; i <= trial % 3; ++i)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    Loaded loaded(packSections(damaged, builder.weights));
    if (!loaded.artifact) {
      ASSERT_EQ(loaded.loadStatus, TILEFUSE_INVALID_ARTIFACT);
      ++refusals;
      continue;
    }
    SumCall sum(4);
    std::vector<int64_t> shape(plan.size());
    tilefuse_status status = tilefuse_artifact_get_output_shape(
        loaded.artifact, sum.call.inputs, 2, 0, shape.data());
    ASSERT_TRUE(status == TILEFUSE_OK || status == TILEFUSE_INVALID_ARGUMENT);
  }
  EXPECT_GT(refusals, trials / 2);
}

TEST(Loader, ChecksEveryIndexAndRange) {
  // Each edit of a fresh plan must be refused with the text.
#define EXPECT_REFUSED(text, ...)                                              \
  {                                                                            \
    ArtifactBuilder builder = makeFullPlan();                                  \
    [[maybe_unused]] PlanT &plan = builder.plan;                               \
    [[maybe_unused]] ProgramT &program = builder.program();                    \
    [[maybe_unused]] LaunchT &launch = *program.launches[0];                   \
    __VA_ARGS__;                                                               \
    EXPECT_TRUE(isRefused(builder.pack(), text));                              \
  }
  EXPECT_REFUSED("not earlier", plan.exprs[2] = {ExprKind::Add, 2, 0, 0});
  EXPECT_REFUSED("not earlier", plan.exprs[2] = {ExprKind::Add, 0, 3, 0});
  EXPECT_REFUSED("unknown kind 9", plan.exprs[2] = {ExprKind(9), 0, 0, 0});
  EXPECT_REFUSED("symbol 1", plan.exprs[2] = {ExprKind::Symbol, 0, 0, 1});
  EXPECT_REFUSED("refers to symbol",
                 plan.exprs[2] = {ExprKind::Symbol, 0, 0, -1});
  EXPECT_REFUSED("no input binds the symbol 'm'", builder.symbol("m"));
  EXPECT_REFUSED("input 0 refers to expression 999",
                 plan.inputs[0]->dims = {999});
  EXPECT_REFUSED("neither a constant nor a symbol",
                 plan.inputs[0]->dims = {launch.block_count});
  EXPECT_REFUSED("a dimension of -1",
                 plan.inputs[0]->dims = {builder.constant(-1)});
  EXPECT_REFUSED("unknown element type",
                 plan.inputs[0]->type = ElementType(99));
  EXPECT_REFUSED("two inputs are named 'a'", plan.inputs[1]->name = "a");
  EXPECT_REFUSED("holds a NUL", plan.outputs[0]->name += '\0');
  EXPECT_REFUSED("output 0 refers to", plan.outputs[0]->dims = {999});
  EXPECT_REFUSED("requirement 0 refers to", plan.requirements[0]->expr = 999);
  EXPECT_REFUSED("lies outside", plan.constants[0] = {0, 9});
  EXPECT_REFUSED("lies outside", plan.constants[0] = {uint64_t(-16), 16});
  EXPECT_REFUSED("misaligned", plan.constants[0] = {4, 4});
  EXPECT_REFUSED("no program", plan.programs.clear());
  EXPECT_REFUSED("the PTX of program 0", program.ptx.clear());
  EXPECT_REFUSED("program 0 refers to", program.workspace_bytes = 999);
  EXPECT_REFUSED("0 threads", program.kernels[0]->threads_per_block = 0);
  EXPECT_REFUSED("1025 threads", program.kernels[0]->threads_per_block = 1025);
  EXPECT_REFUSED("more shared memory",
                 program.kernels[0]->dynamic_shared_bytes = 1);
  EXPECT_REFUSED("refers to kernel 3", launch.kernel = 3);
  EXPECT_REFUSED("refers to expression", launch.guards = {999});
  EXPECT_REFUSED("refers to expression", launch.block_count = 999);
  EXPECT_REFUSED("refers to input 2", launch.arguments[0] = input(2));
  EXPECT_REFUSED("refers to output 1", launch.arguments[0] = output(1));
  EXPECT_REFUSED("refers to constant 1",
                 launch.arguments[0] = {ArgumentKind::Constant, 1});
  EXPECT_REFUSED("refers to expression", launch.arguments[0] = workspace(999));
  EXPECT_REFUSED("unknown argument kind",
                 launch.arguments[0] = {ArgumentKind(5), 0});
  EXPECT_REFUSED("over 512 arguments", launch.arguments.resize(513));
#undef EXPECT_REFUSED
}
