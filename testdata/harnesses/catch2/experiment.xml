<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="4035170485" xml-format-version="3" catch2-version="3.16.0" filters="[main]">
  <TestCase name="sums" tags="[main]" filename="bench.cpp" line="14">
    <BenchmarkResults name="small" samples="10" resamples="1000" iterations="833" clockResolution="29.9105" estimatedDuration="291550">
      <!-- All values in nano seconds -->
      <mean value="52.5594" lowerBound="52.5366" upperBound="52.5738" ci="0.95"/>
      <standardDeviation value="0.0310505" lowerBound="0.0178464" upperBound="0.0529982" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="1" highMild="1" highSevere="1"/>
    </BenchmarkResults>
    <BenchmarkResults name="large" samples="10" resamples="1000" iterations="12" clockResolution="29.9105" estimatedDuration="312720">
      <!-- All values in nano seconds -->
      <mean value="3251.18" lowerBound="3249.08" upperBound="3257.83" ci="0.95"/>
      <standardDeviation value="5.17452" lowerBound="0.650641" upperBound="8.87255" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="1" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="text" tags="[main]" filename="bench.cpp" line="19">
    <Section name="copy" filename="bench.cpp" line="20">
      <BenchmarkResults name="a long name with &lt;angles> &amp; &quot;quotes&quot; that wraps over several lines of the console table" samples="10" resamples="1000" iterations="1" clockResolution="29.9105" estimatedDuration="9.43759e+06">
        <!-- All values in nano seconds -->
        <mean value="769835" lowerBound="693176" upperBound="906618" ci="0.95"/>
        <standardDeviation value="163426" lowerBound="83262.8" upperBound="256150" ci="0.95"/>
        <outliers variance="0.683011" lowMild="0" lowSevere="0" highMild="1" highSevere="0"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="0" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="2" failures="0" expectedFailures="0" skips="0"/>
</Catch2TestRun>
