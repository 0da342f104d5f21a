<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="693819516" xml-format-version="3" catch2-version="3.16.0" filters="[main]">
  <TestCase name="sums" tags="[main]" filename="bench.cpp" line="14">
    <BenchmarkResults name="small" samples="10" resamples="1000" iterations="892" clockResolution="30.302" estimatedDuration="303280">
      <!-- All values in nano seconds -->
      <mean value="53.4107" lowerBound="53.3936" upperBound="53.4209" ci="0.95"/>
      <standardDeviation value="0.0208957" lowerBound="0.0124556" upperBound="0.032099" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="0" highMild="0" highSevere="0"/>
    </BenchmarkResults>
    <BenchmarkResults name="large">
      <failed message="bad input"/>
    </BenchmarkResults>
    <Exception filename="bench.cpp" line="14">
      bad input
    </Exception>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <TestCase name="text" tags="[main]" filename="bench.cpp" line="19">
    <Section name="copy" filename="bench.cpp" line="20">
      <BenchmarkResults name="a long name with &lt;angles> &amp; &quot;quotes&quot; that wraps over several lines of the console table" samples="10" resamples="1000" iterations="1" clockResolution="30.302" estimatedDuration="1.04663e+07">
        <!-- All values in nano seconds -->
        <mean value="1.42399e+06" lowerBound="1.25085e+06" upperBound="1.48265e+06" ci="0.95"/>
        <standardDeviation value="168775" lowerBound="11671.9" upperBound="277917" ci="0.95"/>
        <outliers variance="0.382203" lowMild="0" lowSevere="1" highMild="0" highSevere="0"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="1" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="1" failures="1" expectedFailures="0" skips="0"/>
</Catch2TestRun>
