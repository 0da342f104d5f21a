<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="480656893" xml-format-version="3" catch2-version="3.16.0" filters="[main]">
  <TestCase name="sums" tags="[main]" filename="bench.cpp" line="14">
    <BenchmarkResults name="small" samples="10" resamples="1000" iterations="898" clockResolution="31.0932" estimatedDuration="305320">
      <!-- All values in nano seconds -->
      <mean value="53.3394" lowerBound="53.1754" upperBound="53.6896" ci="0.95"/>
      <standardDeviation value="0.374951" lowerBound="0.186945" upperBound="0.588842" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="0" highMild="1" highSevere="0"/>
    </BenchmarkResults>
    <BenchmarkResults name="large">
      <FatalErrorCondition filename="bench.cpp" line="14">
        SIGABRT - Abort (abnormal termination) signal
      </FatalErrorCondition>
      <OverallResult success="false" skips="0"/>
    </BenchmarkResults>
    <OverallResults successes="0" failures="1" expectedFailures="0" skips="0"/>
    <OverallResultsCases successes="0" failures="1" expectedFailures="0" skips="0"/>
  </TestCase>