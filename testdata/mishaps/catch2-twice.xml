<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="775574471" xml-format-version="3" catch2-version="3.16.0" filters="[twice]">
  <TestCase name="first" tags="[twice]" filename="bench.cpp" line="23">
    <BenchmarkResults name="same" samples="10" resamples="1000" iterations="421" clockResolution="29.8431" estimatedDuration="298910">
      <!-- All values in nano seconds -->
      <mean value="112.198" lowerBound="112.159" upperBound="112.215" ci="0.95"/>
      <standardDeviation value="0.0410212" lowerBound="0.0185273" upperBound="0.0682021" ci="0.95"/>
      <outliers variance="0.09" lowMild="1" lowSevere="0" highMild="0" highSevere="0"/>
    </BenchmarkResults>
    <BenchmarkResults name="same" samples="10" resamples="1000" iterations="48" clockResolution="29.8431" estimatedDuration="302400">
      <!-- All values in nano seconds -->
      <mean value="1162.01" lowerBound="1148.34" upperBound="1216.25" ci="0.95"/>
      <standardDeviation value="40.5584" lowerBound="0.506109" upperBound="66.4653" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="1" highMild="0" highSevere="2"/>
    </BenchmarkResults>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="second" tags="[twice]" filename="bench.cpp" line="24">
    <Section name="a" filename="bench.cpp" line="24">
      <BenchmarkResults name="same" samples="10" resamples="1000" iterations="4" clockResolution="29.8431" estimatedDuration="366000">
        <!-- All values in nano seconds -->
        <mean value="6372.38" lowerBound="6368.62" upperBound="6378.12" ci="0.95"/>
        <standardDeviation value="7.45088" lowerBound="1.21989" upperBound="9.597" ci="0.95"/>
        <outliers variance="0.09" lowMild="0" lowSevere="0" highMild="0" highSevere="2"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <Section name="b" filename="bench.cpp" line="24">
      <Section name="inner" filename="bench.cpp" line="24">
        <BenchmarkResults name="same" samples="10" resamples="1000" iterations="2" clockResolution="29.8431" estimatedDuration="408640">
          <!-- All values in nano seconds -->
          <mean value="26670.5" lowerBound="25921.6" upperBound="29219.4" ci="0.95"/>
          <standardDeviation value="2008.96" lowerBound="274.031" upperBound="3411.82" ci="0.95"/>
          <outliers variance="0.188985" lowMild="1" lowSevere="0" highMild="0" highSevere="1"/>
        </BenchmarkResults>
        <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
      </Section>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="0" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="2" failures="0" expectedFailures="0" skips="0"/>
</Catch2TestRun>
