<xpath-query>
  <cib validate-with="pacemaker-3.9" admin_epoch="0" epoch="8" num_updates="21" cib-last-written="Sat Jan  2 18:22:13 2027" update-origin="n1" update-client="crm_resource" update-user="root" crm_feature_set="3.16.1" have-quorum="0" dc-uuid="1"/>
  <nvpair id="enq-00-record" name="enq-00-record" value="table=0000000000000001 epoch=2 replica=0000000000000003 host=n2"/>
  <node id="1" uname="n1"/>
  <node id="2" uname="n2"/>
  <node id="3" uname="n3"/>
  <node_state id="1" uname="n1" in_ccm="true" crmd="online" crm-debug-origin="post_cache_update" join="member" expected="member"/>
  <node_state id="2" uname="n2" in_ccm="false" crmd="offline" crm-debug-origin="post_cache_update" join="down" expected="down"/>
  <node_state id="3" uname="n3" in_ccm="false" crmd="offline" crm-debug-origin="post_cache_update" join="down" expected="down"/>
</xpath-query>
