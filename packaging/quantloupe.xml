<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-tflite">
    <comment>LiteRT model</comment>
    <icon name="quantloupe"/>
    <glob pattern="*.tflite"/>
    <magic><match type="string" offset="4" value="TFL3"/></magic>
  </mime-type>
  <mime-type type="application/x-litertlm">
    <comment>LiteRT-LM bundle</comment>
    <icon name="quantloupe"/>
    <glob pattern="*.litertlm"/>
    <magic><match type="string" offset="0" value="LITERTLM"/></magic>
  </mime-type>
  <mime-type type="application/x-quantloupe-project">
    <comment>Quantloupe project</comment>
    <sub-class-of type="application/json"/>
    <icon name="quantloupe"/>
    <glob pattern="*.qloupe"/>
  </mime-type>
</mime-info>
